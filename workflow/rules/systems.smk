# From the models' scores to a system's events.


rule fuse:
    input:
        of_members("{split}.scores.h5"),
    output:
        SCORES,
    log:
        f"{SYSTEM}/logs/fuse_{{split}}.log",
    conda:
        CONDA
    resources:
        **SCORING_NEEDS,
    params:
        **step("fuse"),
    shell:
        "{params.step} --log {log:q} --members {input:q} --scores {output:q}"


rule fit_decoder:
    input:
        classes=of_corpus(CLASSES),
        scores=when_tuned(of_corpus(SCORES, split="validation")),
        labels=when_tuned(of_corpus(LABELS, split="validation")),
    output:
        DECODER,
    log:
        f"{SYSTEM}/logs/fit_decoder.log",
    conda:
        CONDA
    resources:
        **SCORING_NEEDS,
    params:
        **step("fit_decoder"),
        settings=lambda wc: decoder_settings(wc).model_dump_json(),
    shell:
        "{params.step} --log {log:q} --settings {params.settings:q} --classes {input.classes:q}"
        " --scores {input.scores:q} --labels {input.labels:q} --decoder {output:q}"


rule decode:
    input:
        scores=SCORES,
        decoder=DECODER,
    output:
        EVENTS,
    log:
        f"{SYSTEM}/logs/decode_{{split}}.log",
    conda:
        CONDA
    resources:
        **SCORING_NEEDS,
    params:
        **step("decode"),
    shell:
        "{params.step} --log {log:q} --scores {input.scores:q} --decoder {input.decoder:q} --events {output:q}"
