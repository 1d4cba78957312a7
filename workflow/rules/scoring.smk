"""Measures the systems on one split: the scores of each run, and their speed."""

F1 = SYSTEM + "/{split}.f1.json"
RECALL = SYSTEM + "/{split}.recall.json"
PSDS = SYSTEM + "/{split}.psds.json"
TIMING = EXPERIMENT + "/systems/{split}.timing.json"


rule score_f1:
    input:
        classes=of_corpus(CLASSES),
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        events=EVENTS,
    output:
        F1,
    log:
        SYSTEM + "/logs/score_f1_{split}.log",
    params:
        step="score_f1",
        code=code("score_f1"),
    shell:
        "{STEP}.{params.step} --log {log:q} --classes {input.classes:q} --clips {input.clips:q}"
        " --labels {input.labels:q} --events {input.events:q} --output {output:q}"


use rule score_f1 as score_recall with:
    output:
        RECALL,
    log:
        SYSTEM + "/logs/score_recall_{split}.log",
    params:
        step="score_recall",
        code=code("score_recall"),


rule score_psds:
    input:
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        scores=SCORES,
        decoder=DECODER,
    output:
        PSDS,
    log:
        SYSTEM + "/logs/score_psds_{split}.log",
    params:
        code=code("score_psds"),
    shell:
        "{STEP}.score_psds --log {log:q} --clips {input.clips:q} --labels {input.labels:q}"
        " --scores {input.scores:q} --decoder {input.decoder:q} --output {output:q}"


rule time_detectors:
    input:
        detectors=lambda wc: of_corpus(DETECTOR, system=PLAN.experiments[wc.experiment].compare.timed, run=1)(wc),
        clips=of_corpus(CLIPS),
    output:
        TIMING,
    log:
        EXPERIMENT + "/logs/time_detectors_{split}.log",
    params:
        code=code("time_detectors"),
    shell:
        "{STEP}.time_detectors --log {log:q} --detectors {input.detectors:q} --clips {input.clips:q}"
        " --output {output:q}"
