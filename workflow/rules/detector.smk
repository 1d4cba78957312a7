"""Any system as one file, for `mrsed detect` and `mrsed export`."""

DETECTOR = SYSTEM + "/detector.pt"


rule export_detector:
    input:
        models=of_members("model.pt"),
        decoder=DECODER,
        about=of_corpus(ABOUT),
    output:
        DETECTOR,
    log:
        SYSTEM + "/logs/export_detector.log",
    params:
        name="{experiment}/{system}/run{run}",
        code=code("export_detector"),
    shell:
        "{STEP}.export_detector --log {log:q} --name {params.name:q} --models {input.models:q}"
        " --decoder {input.decoder:q} --about {input.about:q} --detector {output:q}"
