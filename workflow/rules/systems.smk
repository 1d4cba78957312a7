"""From the models' scores to a system's events."""


def decoder_settings(wc):
    return PLAN.decoders[PLAN.system(wc.system).decoder]


def when_tuned(paths):
    return lambda wc: paths(wc) if decoder_settings(wc).tune else []


rule fuse:
    input:
        of_members("{split}.scores.h5"),
    output:
        SCORES,
    log:
        SYSTEM + "/logs/fuse_{split}.log",
    params:
        code=code("fuse"),
    shell:
        "{STEP}.fuse --log {log:q} --members {input:q} --scores {output:q}"


rule fit_decoder:
    input:
        classes=of_corpus(CLASSES),
        scores=when_tuned(of_corpus(SCORES, split="validation")),
        labels=when_tuned(of_corpus(LABELS, split="validation")),
    output:
        DECODER,
    log:
        SYSTEM + "/logs/fit_decoder.log",
    params:
        settings=lambda wc: decoder_settings(wc).model_dump_json(),
        code=code("fit_decoder"),
    shell:
        "{STEP}.fit_decoder --log {log:q} --settings {params.settings:q} --classes {input.classes:q}"
        " --scores {input.scores:q} --labels {input.labels:q} --decoder {output:q}"


rule decode:
    input:
        scores=SCORES,
        decoder=DECODER,
    output:
        EVENTS,
    log:
        SYSTEM + "/logs/decode_{split}.log",
    params:
        code=code("decode"),
    shell:
        "{STEP}.decode --log {log:q} --scores {input.scores:q} --decoder {input.decoder:q} --events {output:q}"
