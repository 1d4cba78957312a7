"""Tables, figures and the report. mrsed.report.catalogue lists them."""

import json
from importlib.resources import files as package_files

from mrsed.report.catalogue import RESULTS
from mrsed.report.planning import inputs_of, subject_of


include: "scoring.smk"


# The kinds of file that a result may read.
RESULT_INPUTS = {
    "about": ABOUT,
    "classes": CLASSES,
    "clips": CLIPS,
    "labels": LABELS,
    "features": FEATURES,
    "history": MODEL + "/history.tsv",
    "scores": SCORES,
    "decoder": DECODER,
    "events": EVENTS,
    "f1": F1,
    "recall": RECALL,
    "psds": PSDS,
    "timing": TIMING,
}
RESULT = EXPERIMENT + "/{result}"
RESULT_FILES = [name + suffix for name, result in RESULTS.items() for suffix in (result.suffix, ".json")]
DEFAULT_EXPERIMENT = f"results/{PLAN.default_experiment}"


def results_ending(suffix):
    return one_of(name for name, result in RESULTS.items() if result.suffix == suffix)


def result_step(wc):
    return {".tsv": "table", ".png": "figure"}[RESULTS[wc.result].suffix]


rule table:
    input:
        unpack(lambda wc: inputs_of(PLAN, wc.experiment, RESULTS[wc.result], RESULT_INPUTS)),
    output:
        multiext(RESULT, ".tsv", ".json"),
    log:
        EXPERIMENT + "/logs/{result}.log",
    wildcard_constraints:
        result=results_ending(".tsv"),
    params:
        step=result_step,
        module=lambda wc: RESULTS[wc.result].module,
        subject=lambda wc: subject_of(PLAN, wc.experiment, RESULTS[wc.result]).model_dump_json(),
        inputs=lambda wc, input: json.dumps(dict(input.items())),
        code=lambda wc: code(result_step(wc)) + code_digest(f"mrsed.{RESULTS[wc.result].module}"),
    shell:
        "{STEP}.{params.step} --log {log:q} --module {params.module} --subject {params.subject:q}"
        " --inputs {params.inputs:q} --output {output[0]:q}"


use rule table as figure with:
    output:
        multiext(RESULT, ".png", ".json"),
    wildcard_constraints:
        result=results_ending(".png"),


rule experiment_report:
    input:
        expand(EXPERIMENT + "/{file}", file=RESULT_FILES, allow_missing=True),
    output:
        EXPERIMENT + "/report.html",
    log:
        EXPERIMENT + "/logs/report.log",
    params:
        code=code("report"),
        template=digest(package_files("mrsed.report").joinpath("page.html").read_text("utf-8")),
    shell:
        "{STEP}.report --log {log:q} --experiment {wildcards.experiment:q} --results {input:q} --output {output:q}"


rule default_table:
    input:
        multiext(DEFAULT_EXPERIMENT + "/{result}", ".tsv", ".json"),
    output:
        multiext("results/{result}", ".tsv", ".json"),
    log:
        DEFAULT_EXPERIMENT + "/logs/copy_{result}.log",
    wildcard_constraints:
        result=results_ending(".tsv"),
    localrule: True
    shell:
        "{STEP}.copy_files --log {log:q} --originals {input:q} --copies {output:q}"


use rule default_table as default_figure with:
    input:
        multiext(DEFAULT_EXPERIMENT + "/{result}", ".png", ".json"),
    output:
        multiext("results/{result}", ".png", ".json"),
    wildcard_constraints:
        result=results_ending(".png"),


rule default_report:
    input:
        page=DEFAULT_EXPERIMENT + "/report.html",
        # So that the default target leaves every result as results/NAME.
        results=expand("results/{file}", file=RESULT_FILES),
    output:
        "results/report.html",
    log:
        DEFAULT_EXPERIMENT + "/logs/copy_report.log",
    localrule: True
    shell:
        "{STEP}.copy_files --log {log:q} --originals {input.page:q} --copies {output:q}"
