# A soundbank becomes a corpus: check its sounds, then synthesise each split.


include: "../helpers/soundbank.smk"


rule demo_soundbank:
    input:
        UNRECORDED,
    output:
        folder=directory("results/soundbanks/{bank}"),
    log:
        "results/soundbanks/{bank}.log",
    wildcard_constraints:
        **DEMO_BANKS,
    resources:
        **SMALL_NEEDS,
    params:
        **step("soundbank.demo_soundbank", seed=lambda wc: DEMO_SEEDS[wc.bank]),
    shell:
        RUN


rule index_soundbank:
    input:
        UNRECORDED,
        lambda wc: generated(PLAN.corpora[wc.corpus].soundbank),
    output:
        index=SOUND_INDEX,
        classes=CLASSES,
    log:
        f"{CORPUS}/logs/index_soundbank.log",
    wildcard_constraints:
        **SOUNDBANK,
    resources:
        **READING_NEEDS,
    params:
        **step(
            "soundbank.index_soundbank",
            settings=lambda wc: PLAN.corpora[wc.corpus].of_index(),
        ),
        sounds=lambda wc: soundbank_content(PLAN.corpora[wc.corpus].soundbank),
        recordings=lambda wc: file_content(PLAN.corpora[wc.corpus].recordings),
    shell:
        RUN


rule index_evaluation_soundbank:
    input:
        UNRECORDED,
        lambda wc: generated(PLAN.corpora[wc.corpus].evaluation_soundbank),
        # Only for a check: the test scenes do not depend on the training sounds.
        classes=ancient(CLASSES),
    output:
        index=EVALUATION_SOUND_INDEX,
    log:
        f"{CORPUS}/logs/index_evaluation_soundbank.log",
    wildcard_constraints:
        **SOUNDBANK,
    resources:
        **READING_NEEDS,
    params:
        **step(
            "soundbank.index_evaluation_soundbank",
            soundbank=lambda wc: PLAN.corpora[wc.corpus].evaluation_soundbank,
        ),
        sounds=lambda wc: soundbank_content(PLAN.corpora[wc.corpus].evaluation_soundbank),
    shell:
        RUN


rule index_others:
    input:
        UNRECORDED,
    output:
        soundbank=directory(OTHERS),
        index=f"{OTHERS}.tsv",
    log:
        f"{CORPUS}/logs/index_{{others}}.log",
    wildcard_constraints:
        **SOUNDBANK,
        others="other|evaluation_other",
    resources:
        **READING_NEEDS,
    params:
        **step("soundbank.index_others", settings=other_settings),
        sounds=other_content,
        recordings=lambda wc: file_content(other_settings(wc).recordings),
    shell:
        RUN


rule describe_soundbank:
    input:
        UNRECORDED,
    output:
        output=ABOUT,
    log:
        f"{CORPUS}/logs/describe_soundbank.log",
    wildcard_constraints:
        **SOUNDBANK,
    localrule: True
    params:
        **step(
            "plain.write_known",
            rule="describe_soundbank",
            value=lambda wc: About(title=PLAN.corpora[wc.corpus].title),
        ),
    shell:
        RUN


rule synthesise:
    input:
        UNRECORDED,
        index=sound_index,
    output:
        scenes=directory(f"{CORPUS}/{{split}}/scenes"),
        clips=CLIPS,
        labels=LABELS,
    log:
        f"{CORPUS}/logs/synthesise_{{split}}.log",
    wildcard_constraints:
        **SOUNDBANK,
        split=one_of(SPLITS),
    threads: lambda wc: split_settings(wc).useful_workers
    resources:
        **needs(lambda wc: synthesis_needs(split_settings(wc))),
    params:
        **step("soundbank.synthesise", settings=split_settings),
        occurrences=lambda wc: file_content(getattr(split_settings(wc).scenes, "occurrences", None)),
    shell:
        RUN


# For every kind of corpus.
rule list_sounds:
    input:
        UNRECORDED,
        made_soundbank,
        index=lambda wc: [SOUND_INDEX, *other_index(wc)],
    output:
        clips=f"{CORPUS}/{ISOLATED}/clips.tsv",
        labels=f"{CORPUS}/{ISOLATED}/labels.tsv",
    log:
        f"{CORPUS}/logs/list_sounds.log",
    localrule: True
    params:
        **step("soundbank.list_sounds", soundbank=soundbank_of),
        # The list holds paths, so it must follow a soundbank that has moved.
        place=soundbank_place,
    shell:
        RUN
