# Measures the systems on one split: the scores of each run, and their speed.

F1 = f"{SYSTEM}/{{split}}.f1.json"
RECALL = f"{SYSTEM}/{{split}}.recall.json"
PSDS = f"{SYSTEM}/{{split}}.psds.json"
TIMING = f"{EXPERIMENT}/systems/{{split}}.timing.json"


rule score_f1:
    input:
        classes=of_corpus(CLASSES),
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        events=EVENTS,
    output:
        F1,
    log:
        f"{SYSTEM}/logs/score_f1_{{split}}.log",
    conda:
        CONDA
    resources:
        **SCORING_NEEDS,
    params:
        **step("score_f1"),
    shell:
        "{params.step} --log {log:q} --classes {input.classes:q} --clips {input.clips:q}"
        " --labels {input.labels:q} --events {input.events:q} --output {output:q}"


use rule score_f1 as score_recall with:
    output:
        RECALL,
    log:
        f"{SYSTEM}/logs/score_recall_{{split}}.log",
    params:
        **step("score_recall"),


rule score_psds:
    input:
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        scores=SCORES,
        decoder=DECODER,
    output:
        PSDS,
    log:
        f"{SYSTEM}/logs/score_psds_{{split}}.log",
    conda:
        CONDA
    resources:
        **SCORING_NEEDS,
    params:
        **step("score_psds"),
    shell:
        "{params.step} --log {log:q} --clips {input.clips:q} --labels {input.labels:q}"
        " --scores {input.scores:q} --decoder {input.decoder:q} --output {output:q}"


rule time_detectors:
    input:
        detectors=lambda wc: of_corpus(
            DETECTOR, system=PLAN.experiments[wc.experiment].compare.timed, run=1
        )(wc),
        clips=of_corpus(CLIPS),
    output:
        TIMING,
    log:
        f"{EXPERIMENT}/logs/time_detectors_{{split}}.log",
    conda:
        CONDA
    resources:
        **PREDICTION_NEEDS,
    params:
        **step("time_detectors"),
    shell:
        "{params.step} --log {log:q} --detectors {input.detectors:q} --clips {input.clips:q}"
        " --output {output:q}"
