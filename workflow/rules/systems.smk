# From the models' scores to a system's events.


rule fuse:
    input:
        UNRECORDED,
        members=of_members("{split}.scores.h5"),
        clips=of_corpus(CLIPS),
    output:
        scores=SCORES,
    log:
        f"{SYSTEM}/logs/fuse_{{split}}.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("systems.fuse", settings=lambda wc: PLAN.system(wc.system).fusion),
    shell:
        RUN


rule fit_decoder:
    input:
        UNRECORDED,
        classes=of_corpus(CLASSES),
        scores=when_tuned(of_corpus(SCORES, split="validation")),
        labels=when_tuned(of_corpus(LABELS, split="validation")),
    output:
        decoder=DECODER,
    log:
        f"{SYSTEM}/logs/fit_decoder.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("systems.fit_decoder", settings=decoder_settings),
        # A decoder is found by name, so no step's code shows it. Every job that decodes descends from this one.
        module_code=lambda wc: [key_of(each) for each in PLAN.decoder_modules(wc.system)],
        threshold=lambda wc: decoder_settings(wc).threshold,  # whose default a decoder may override
    shell:
        RUN


rule decode:
    input:
        UNRECORDED,
        scores=SCORES,
        decoder=DECODER,
    output:
        events=EVENTS,
    log:
        f"{SYSTEM}/logs/decode_{{split}}.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("systems.decode"),
    shell:
        RUN
