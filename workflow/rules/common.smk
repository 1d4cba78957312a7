# Paths and functions that all the other files share.

import re
from pathlib import Path

from mrsed.corpora.settings import SCORED_SPLITS, SPLITS, TRAINING_SPLITS
from mrsed.core.digests import digest, file_hashes, files_digest
from mrsed.workflow.lineage import RUN, Steps, Untracked
from mrsed.workflow.startup import STATE, UNRECORDED, plain_errors
from mrsed.workflow.versions import key_of

CORPUS = "results/corpora/{corpus}"
CLASSES = "results/corpora/{corpus}/classes.json"
ABOUT = "results/corpora/{corpus}/about.json"
CLIPS = "results/corpora/{corpus}/{split}/clips.tsv"
LABELS = "results/corpora/{corpus}/{split}/labels.tsv"
FEATURES = "results/corpora/{corpus}/{split}/features/{resolution}.h5"
ENCODER = "results/corpora/{corpus}/encoders/{encoder}.pt"
EMBEDDINGS = "results/corpora/{corpus}/{split}/embeddings/{encoder}/{resolution}.h5"
SOUND_INDEX = "results/corpora/{corpus}/sounds.tsv"
MADE_SOUNDBANK = "results/corpora/{corpus}/soundbank"
ISOLATED = "isolated"  # in place of a split: the sounds that training mixes afresh

EXPERIMENT = "results/{experiment}"
MODEL = "results/{experiment}/models/{model}/run{run}.{replica}"
SYSTEM = "results/{experiment}/systems/{system}/run{run}"
SCORES = "results/{experiment}/systems/{system}/run{run}/{split}.scores.h5"
DECODER = "results/{experiment}/systems/{system}/run{run}/decoder.json"
EVENTS = "results/{experiment}/systems/{system}/run{run}/{split}.events.tsv"
DETECTOR = "results/{experiment}/systems/{system}/run{run}/detector.pt"


@plain_errors()
def content(root, files):
    """Return a digest which, as a param, reruns a job when users' files change, whatever their dates say."""
    memo = STATE / f"{digest(str(root))}.json"
    return files_digest(root, files, memo)


def one_of(names):
    """Return a wildcard constraint that matches those names, or nothing if there are none."""
    return "|".join(map(re.escape, names)) or "(?!)"


def corpora_of_kind(kind):
    """Return the wildcard constraints of a rule that serves one kind of corpus."""
    return {"corpus": one_of(name for name, corpus in PLAN.corpora.items() if corpus.kind == kind)}


def of_corpus(pattern, **fixed):
    """Return an input function that gives a path of the experiment's corpus."""
    return lambda wc: expand(
        pattern, **dict(wc.items()) | fixed, corpus=PLAN.experiments[wc.experiment].corpus
    )


def of_members(filename):
    """Return an input function that gives that file of each model of the system."""
    return lambda wc: [
        f"{MODEL}/{filename}".format(**dict(wc.items()), **member._asdict())
        for member in PLAN.members(wc.system)
    ]


def training_settings(wc):
    return PLAN.training(wc.experiment, wc.model, int(wc.run), int(wc.replica))


def of_training(pattern):
    """Return an input function that gives that file of each split that training reads."""

    def paths(wc):
        splits = [*TRAINING_SPLITS, *[ISOLATED] * bool(training_settings(wc).recipe.batch.mixed)]
        return of_corpus(pattern, split=splits, resolution=PLAN.model(wc.model).resolution)(wc)

    return paths


def features_of_model(wc):
    """A model from a file may have any front end, so it computes its own."""
    resolution = PLAN.model(wc.model).resolution
    return of_corpus(FEATURES, resolution=resolution)(wc) if resolution else []


def network_modules(wc):
    return PLAN.network_modules(wc.experiment, wc.model)


def held_out_fold(wc):
    return PLAN.model(wc.model).holds_out


def decoder_settings(wc):
    return PLAN.decoders[PLAN.system(wc.system).decoder]


def when_tuned(paths):
    return lambda wc: paths(wc) if decoder_settings(wc).tune else []


step = Steps(rules)


wildcard_constraints:
    corpus=one_of(PLAN.corpora),
    experiment=one_of(PLAN.experiments),
    resolution=one_of(PLAN.resolutions),
    encoder=one_of(PLAN.encoders),
    model=one_of(PLAN.model_names),
    system=one_of(PLAN.system_names),
    split=one_of(SPLITS),
    run=r"[1-9]\d*",
    replica=r"[1-9]\d*",


include: "../helpers/resources.smk"
