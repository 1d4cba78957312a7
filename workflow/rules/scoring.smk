# Measures the systems on one split: the scores of each run, and their speed.

F1 = f"{SYSTEM}/{{split}}.f1.json"
RECALL = f"{SYSTEM}/{{split}}.recall.json"
PSDS = f"{SYSTEM}/{{split}}.psds.json"
EXACT = f"{SYSTEM}/{{split}}.exact.json"
TIMING = f"{EXPERIMENT}/systems/{{split}}.timing.json"


rule score_f1:
    input:
        UNRECORDED,
        classes=of_corpus(CLASSES),
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        events=EVENTS,
    output:
        output=F1,
    log:
        f"{SYSTEM}/logs/score_f1_{{split}}.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("scoring.score_f1"),
    shell:
        RUN


use rule score_f1 as score_recall with:
    output:
        output=RECALL,
    log:
        f"{SYSTEM}/logs/score_recall_{{split}}.log",
    params:
        **step("scoring.score_recall"),


rule score_psds:
    input:
        UNRECORDED,
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        scores=SCORES,
        decoder=DECODER,
    output:
        output=PSDS,
        exact=EXACT,
    log:
        f"{SYSTEM}/logs/score_psds_{{split}}.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("scoring.score_psds"),
    shell:
        RUN


rule write_score_tables:
    input:
        UNRECORDED,
        scores=SCORES,
        decoder=DECODER,
    output:
        folder=directory(f"{SYSTEM}/{{split}}.scores"),
    log:
        f"{SYSTEM}/logs/write_score_tables_{{split}}.log",
    resources:
        **SCORING_NEEDS,
    params:
        **step("scoring.write_score_tables"),
    shell:
        RUN


rule time_detectors:
    input:
        UNRECORDED,
        detectors=lambda wc: of_corpus(
            DETECTOR, system=PLAN.experiments[wc.experiment].compare.timed, run=1
        )(wc),
        clips=of_corpus(CLIPS),
    output:
        output=TIMING,
    log:
        f"{EXPERIMENT}/logs/time_detectors_{{split}}.log",
    resources:
        **PREDICTION_NEEDS,
    params:
        **step("models.time_detectors", trusted=TRUSTED),
    shell:
        f"{ON_A_GPU} {RUN}"
