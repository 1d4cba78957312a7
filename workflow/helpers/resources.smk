# Memory, time and GPUs, for any scheduler. mrsed.workflow.resources has the figures.

from mrsed.workflow import resources as allowances

# This goes before the shell command of a rule that may use a GPU, for mrsed.model.device.job_device.
ON_A_GPU = "MRSED_GPU={resources.gpu} MRSED_GPU_MB={resources.gpu_mb}"


def needs(estimate):
    """Return a rule's resources, which `estimate` gives for the wildcards and each retry raises."""

    def resource(name):
        return lambda wc, attempt: estimate(wc).on_attempt(attempt)[name]

    return {name: resource(name) for name in allowances.Needs._fields}


def hours(wc, *splits):
    """Return the hours of audio in those splits of the job's corpus."""
    corpus = wc.get("corpus") or PLAN.experiments[wc.experiment].corpus
    return sum(allowances.listed_hours(Path(CLIPS.format(corpus=corpus, split=split))) for split in splits)


def synthesis_needs(split):
    return allowances.synthesis(split.total * split.clip_seconds / 3600, split.useful_workers)


SMALL_NEEDS = needs(lambda wc: allowances.Needs())
READING_NEEDS = needs(lambda wc: allowances.reading())
FEATURE_NEEDS = needs(lambda wc: allowances.features(hours(wc, wc.split)))
EMBEDDING_NEEDS = needs(lambda wc: allowances.embeddings(hours(wc, wc.split)))
TRAINING_NEEDS = needs(
    lambda wc: allowances.training(
        training_settings(wc), {split: hours(wc, split) for split in TRAINING_SPLITS}
    )
)
PREDICTION_NEEDS = needs(lambda wc: allowances.prediction(hours(wc, wc.split)))
SCORING_NEEDS = needs(lambda wc: allowances.scoring(hours(wc, wc.get("split", "validation"))))
RESULT_NEEDS = needs(
    lambda wc: allowances.result(hours(wc, *SCORED_SPLITS), PLAN.experiments[wc.experiment].runs)
)
