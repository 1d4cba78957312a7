"""Features, training and frame scores, for each resolution."""

TRAINING_CODE = PLAN.training_code or code("train")


rule features:
    input:
        CLIPS,
    output:
        FEATURES,
    log:
        CORPUS + "/logs/features_{split}_{resolution}.log",
    params:
        settings=lambda wc: PLAN.front_end(wc.corpus, wc.resolution).model_dump_json(),
        code=code("features"),
    shell:
        "{STEP}.features --log {log:q} --settings {params.settings:q} --clips {input:q} --cache {output:q}"


rule train:
    input:
        classes=of_corpus(CLASSES),
        features=of_corpus(FEATURES, split=TRAINING_SPLITS),
        weak_labels=of_corpus(LABELS, split="weak"),
        strong_labels=of_corpus(LABELS, split="strong"),
    output:
        model=MODEL + "/model.pt",
        history=MODEL + "/history.tsv",
    log:
        MODEL + "/train.log",
    threads: lambda wc: PLAN.experiments[wc.experiment].threads
    params:
        settings=lambda wc: PLAN.training(wc.experiment, wc.resolution, int(wc.run), int(wc.replica)).model_dump_json(),
        code=TRAINING_CODE,
    shell:
        "{STEP}.train --log {log:q} --settings {params.settings:q} --code {params.code:q}"
        " --classes {input.classes:q} --features {input.features:q}"
        " --weak-labels {input.weak_labels:q} --strong-labels {input.strong_labels:q}"
        " --model {output.model:q} --history {output.history:q}"


rule predict:
    input:
        model=MODEL + "/model.pt",
        features=of_corpus(FEATURES),
    output:
        MODEL + "/{split}.scores.h5",
    log:
        MODEL + "/predict_{split}.log",
    params:
        code=code("predict"),
    shell:
        "{STEP}.predict --log {log:q} --model {input.model:q} --features {input.features:q} --scores {output:q}"
