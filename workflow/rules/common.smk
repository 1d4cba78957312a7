"""Paths and helpers that all rule files share."""

import re
import shlex
import sys
from pathlib import Path

from mrsed.corpora.settings import SCORED_SPLITS, SPLITS, TRAINING_SPLITS
from mrsed.digests import code_digest, digest, files_digest

CORPUS = "results/corpora/{corpus}"
CLASSES = CORPUS + "/classes.json"
ABOUT = CORPUS + "/about.json"
CLIPS = CORPUS + "/{split}/clips.tsv"
LABELS = CORPUS + "/{split}/labels.tsv"
FEATURES = CORPUS + "/{split}/features/{resolution}.h5"

EXPERIMENT = "results/{experiment}"
MODEL = EXPERIMENT + "/models/{resolution}/run{run}.{replica}"
SYSTEM = EXPERIMENT + "/systems/{system}/run{run}"
SCORES = SYSTEM + "/{split}.scores.h5"
DECODER = SYSTEM + "/decoder.json"
EVENTS = SYSTEM + "/{split}.events.tsv"

STEP = f"{shlex.quote(sys.executable)} -m mrsed.steps"


def code(step):
    """As a param, reruns a rule when the code that its step imports changes in meaning."""
    return code_digest(f"mrsed.steps.{step}")


def content(root, files):
    """As a param, reruns a rule when users' files change, whatever their dates say."""
    memo = Path(".snakemake/mrsed") / f"{digest(str(root))}.json"
    return files_digest(root, files, memo)


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def corpora_of_kind(kind):
    return one_of(name for name, corpus in PLAN.corpora.items() if corpus.kind == kind)


def of_corpus(pattern, **fixed):
    """As an input: a path of the experiment's corpus."""
    return lambda wc: expand(
        pattern, **dict(wc.items()) | fixed, corpus=PLAN.experiments[wc.experiment].corpus
    )


def of_members(filename):
    """As an input: that file of each model of the system."""
    return lambda wc: [
        f"{MODEL}/{filename}".format(**dict(wc.items()), **member._asdict()) for member in PLAN.members(wc.system)
    ]


wildcard_constraints:
    corpus=one_of(PLAN.corpora),
    experiment=one_of(PLAN.experiments),
    resolution=one_of(PLAN.resolutions),
    system=one_of(PLAN.system_names),
    split=one_of(SPLITS),
    run=r"[1-9]\d*",
    replica=r"[1-9]\d*",
