# Any system as one file, for `mrsed detect` and `mrsed export`.

DETECTOR = f"{SYSTEM}/detector.pt"


rule export_detector:
    input:
        models=of_members("model.pt"),
        decoder=DECODER,
        about=of_corpus(ABOUT),
    output:
        DETECTOR,
    log:
        f"{SYSTEM}/logs/export_detector.log",
    conda:
        CONDA
    resources:
        **SMALL_NEEDS,
    params:
        **step("export_detector"),
        name="{experiment}/{system}/run{run}",
    shell:
        "{params.step} --log {log:q} --name {params.name:q} --models {input.models:q}"
        " --decoder {input.decoder:q} --about {input.about:q} --detector {output:q}"
