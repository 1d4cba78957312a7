# Paths and functions for rules/results.smk.

from importlib.resources import files as package_files

from mrsed.results.catalogue import REPORTED, RESULTS
from mrsed.workflow.result_jobs import inputs_of, subject_of

# The kinds of file that a result may read.
RESULT_INPUTS = {
    "about": ABOUT,
    "classes": CLASSES,
    "clips": CLIPS,
    "labels": LABELS,
    "features": FEATURES,
    "history": f"{MODEL}/history.tsv",
    "scores": SCORES,
    "decoder": DECODER,
    "events": EVENTS,
    "f1": F1,
    "recall": RECALL,
    "psds": PSDS,
    "timing": TIMING,
}
RESULT = f"{EXPERIMENT}/{{result}}"
RESULT_FILES = [name + suffix for name, result in REPORTED.items() for suffix in (result.suffix, ".json")]
DEFAULT_EXPERIMENT = f"results/{PLAN.default_experiment}"


def results_ending(suffix):
    return {"result": one_of(name for name, result in RESULTS.items() if result.suffix == suffix)}


TABLES, FIGURES = results_ending(".tsv"), results_ending(".png")


def result_module(wc):
    return RESULTS[wc.result].module


def result_subject(wc):
    return subject_of(PLAN, wc.experiment, RESULTS[wc.result])
