# Features, training and frame scores, for each resolution.

ANY_CLIPS = {"split": one_of([*SPLITS, ISOLATED])}


rule features:
    input:
        UNRECORDED,
        clips=CLIPS,
    output:
        cache=FEATURES,
    log:
        f"{CORPUS}/logs/features_{{split}}_{{resolution}}.log",
    wildcard_constraints:
        **ANY_CLIPS,
    resources:
        **FEATURE_NEEDS,
    params:
        **step(
            "models.features", only=ANY_CLIPS, settings=lambda wc: PLAN.front_end(wc.corpus, wc.resolution)
        ),
    shell:
        RUN


rule train:
    input:
        UNRECORDED,
        classes=of_corpus(CLASSES),
        features=of_corpus(FEATURES, split=TRAINING_SPLITS),
        weak_labels=of_corpus(LABELS, split="weak"),
        strong_labels=of_corpus(LABELS, split="strong"),
        sounds=when_mixing(FEATURES),
        sound_labels=when_mixing(LABELS),
    output:
        model=f"{MODEL}/model.pt",
        history=f"{MODEL}/history.tsv",
    log:
        f"{MODEL}/train.log",
    threads: lambda wc: PLAN.experiments[wc.experiment].threads
    resources:
        **TRAINING_NEEDS,
    params:
        **step("models.train", key=PLAN.training_code, settings=training_settings),
    shell:
        # Threads that sleep at once gain nothing, and on a busy machine a long spin is ten times slower.
        f"GOMP_SPINCOUNT=1000 {RUN}"


rule predict:
    input:
        UNRECORDED,
        model=f"{MODEL}/model.pt",
        features=of_corpus(FEATURES),
    output:
        scores=f"{MODEL}/{{split}}.scores.h5",
    log:
        f"{MODEL}/predict_{{split}}.log",
    resources:
        **PREDICTION_NEEDS,
    params:
        **step("models.predict"),
    shell:
        RUN


# Any system as one file, for `mrsed detect` and `mrsed export`.
rule export_detector:
    input:
        UNRECORDED,
        models=of_members("model.pt"),
        decoder=DECODER,
        about=of_corpus(ABOUT),
    output:
        detector=DETECTOR,
    log:
        f"{SYSTEM}/logs/export_detector.log",
    resources:
        **SMALL_NEEDS,
    params:
        **step("models.export_detector", name="{experiment}/{system}/run{run}"),
    shell:
        RUN
