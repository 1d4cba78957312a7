# Paths and functions for rules/results.smk.

from importlib.resources import files as package_files

from mrsed.core.settings import departures
from mrsed.results.catalogue import all_results, reported
from mrsed.workflow.result_jobs import inputs_of, subject_of

# The kinds of file that a result may read.
RESULT_INPUTS = {
    "about": ABOUT,
    "classes": CLASSES,
    "clips": CLIPS,
    "labels": LABELS,
    "features": FEATURES,
    "history": f"{MODEL}/history.tsv",
    "provenance": f"{MODEL}/provenance.json",
    "scores": SCORES,
    "decoder": DECODER,
    "events": EVENTS,
    "f1": F1,
    "recall": RECALL,
    "psds": PSDS,
    "exact": EXACT,
    "timing": TIMING,
}
RESULTS = plain_errors()(all_results)()
RESULT = f"{EXPERIMENT}/{{result}}"
RESULT_FILES = [name + suffix for name, result in reported().items() for suffix in (result.suffix, ".json")]
DEFAULT_EXPERIMENT = f"results/{PLAN.default_experiment}"


def results_ending(suffix):
    return {"result": one_of(name for name, result in RESULTS.items() if result.suffix == suffix)}


TABLES, FIGURES = results_ending(".tsv"), results_ending(".png")
VECTOR_FIGURES = FIGURES | {"format": "pdf|svg"}
OTHER_FORMATS = {
    "file": one_of(
        name + suffix
        for name, result in RESULTS.items()
        for suffix in {".tsv": [".tex"], ".png": [".pdf", ".svg"]}[result.suffix]
    )
}


def result_inputs(wc):
    return inputs_of(PLAN, wc.experiment, RESULTS[wc.result], RESULT_INPUTS)


def result_step(name, **options):
    """Return the params of a rule that calls a result's function."""
    return step(
        name,
        **options,
        function=lambda wc: RESULTS[wc.result].function,
        function_code=lambda wc: key_of(RESULTS[wc.result].function),
        subject=Untracked(lambda wc: subject_of(PLAN, wc.experiment, RESULTS[wc.result])),
        rests_on=lambda wc: subject_of(PLAN, wc.experiment, RESULTS[wc.result], departures),
    )
