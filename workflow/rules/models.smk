# Features, training and frame scores, for each resolution.


include: "../helpers/encoders.smk"


ANY_CLIPS = {"split": one_of([*SPLITS, ISOLATED])}
TRAINED = {"model": one_of(name for name in PLAN.model_names if not PLAN.model(name).file)}
IMPORTED = {"model": one_of(name for name in PLAN.model_names if PLAN.model(name).file)}
TRUSTED = Untracked(lambda wc: PLAN.foreign_kinds())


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
        **step("models.features", settings=lambda wc: PLAN.front_end(wc.corpus, wc.resolution)),
    shell:
        RUN


# A cluster's workers may have no way to Hugging Face.
rule fetch_encoder:
    input:
        UNRECORDED,
    output:
        stored=ENCODER,
    log:
        f"{CORPUS}/logs/fetch_encoder_{{encoder}}.log",
    localrule: True
    params:
        **step("models.fetch_encoder", source=Untracked(encoder_source)),
        content=encoder_content,
    shell:
        RUN


rule embeddings:
    input:
        UNRECORDED,
        clips=CLIPS,
        stored=ENCODER,
    output:
        cache=EMBEDDINGS,
    log:
        f"{CORPUS}/logs/embeddings_{{split}}_{{encoder}}_{{resolution}}.log",
    resources:
        **EMBEDDING_NEEDS,
    params:
        **step("models.embeddings", settings=lambda wc: PLAN.front_end(wc.corpus, wc.resolution)),
    shell:
        f"{ON_A_GPU} {RUN}"


rule train:
    input:
        UNRECORDED,
        classes=of_corpus(CLASSES),
        clips=of_training(CLIPS),
        labels=of_training(LABELS),
        features=of_training(FEATURES),
        embeddings=embeddings_of_model(split=TRAINING_SPLITS),
    output:
        model=f"{MODEL}/model.pt",
        history=f"{MODEL}/history.tsv",
        provenance=f"{MODEL}/provenance.json",
    log:
        f"{MODEL}/train.log",
    wildcard_constraints:
        **TRAINED,
    threads: lambda wc: PLAN.experiments[wc.experiment].threads
    resources:
        **TRAINING_NEEDS,
    params:
        **step(
            "models.train",
            key=PLAN.training_code,
            modules=network_modules,
            settings=training_settings,
            holds_out=held_out_fold,
        ),
        noted=desed_note_training,
    shell:
        f"{ON_A_GPU} {RUN}"


rule import_model:
    input:
        UNRECORDED,
        classes=of_corpus(CLASSES),
    output:
        model=f"{MODEL}/model.pt",
        history=f"{MODEL}/history.tsv",
        provenance=f"{MODEL}/provenance.json",
    log:
        f"{MODEL}/import.log",
    wildcard_constraints:
        **IMPORTED,
    resources:
        **SMALL_NEEDS,
    params:
        **step("models.import_model", file=lambda wc: PLAN.model(wc.model).file),
        content=lambda wc: file_content(PLAN.model(wc.model).file),
    shell:
        RUN


rule predict:
    input:
        UNRECORDED,
        model=f"{MODEL}/model.pt",
        clips=of_corpus(CLIPS),
        features=features_of_model,
        embeddings=embeddings_of_model(),
    output:
        scores=f"{MODEL}/{{split}}.scores.h5",
    log:
        f"{MODEL}/predict_{{split}}.log",
    resources:
        **PREDICTION_NEEDS,
    params:
        **step("models.predict", modules=network_modules, holds_out=held_out_fold, trusted=TRUSTED),
    shell:
        f"{ON_A_GPU} {RUN}"


# Packs any system into one file, for `mrsed detect` and `mrsed export`.
rule export_detector:
    input:
        UNRECORDED,
        models=of_members("model.pt"),
        encoders=encoders_of_system,
        decoder=DECODER,
        about=of_corpus(ABOUT),
    output:
        detector=DETECTOR,
    log:
        f"{SYSTEM}/logs/export_detector.log",
    resources:
        **SMALL_NEEDS,
    params:
        **step(
            "models.export_detector",
            name="{experiment}/{system}/run{run}",
            trusted=TRUSTED,
            fusion=lambda wc: PLAN.system(wc.system).fusion,
        ),
    shell:
        RUN
