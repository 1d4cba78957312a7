# Tables, figures and the report. mrsed.results.catalogue finds them.


include: "scoring.smk"
include: "../helpers/results.smk"


rule table:
    input:
        UNRECORDED,
        unpack(result_inputs),
    output:
        output=f"{RESULT}.tsv",
        sidecar=f"{RESULT}.json",
    log:
        f"{EXPERIMENT}/logs/{{result}}.log",
    wildcard_constraints:
        **TABLES,
    resources:
        **RESULT_NEEDS,
    params:
        **result_step("results.table"),
    shell:
        RUN


use rule table as figure with:
    output:
        output=f"{RESULT}.png",
        sidecar=f"{RESULT}.json",
    wildcard_constraints:
        **FIGURES,
    params:
        **result_step("results.figure"),


use rule table as vector_figure with:
    input:
        UNRECORDED,
        unpack(result_inputs),
        caption=f"{RESULT}.json",
    output:
        output=f"{RESULT}.{{format}}",
    log:
        f"{EXPERIMENT}/logs/{{result}}.{{format}}.log",
    wildcard_constraints:
        **VECTOR_FIGURES,
    params:
        **result_step("results.figure", rule="vector_figure"),


rule latex_table:
    input:
        UNRECORDED,
        cells=f"{RESULT}.tsv",
        sidecar=f"{RESULT}.json",
    output:
        output=f"{RESULT}.tex",
    log:
        f"{EXPERIMENT}/logs/{{result}}.tex.log",
    wildcard_constraints:
        **TABLES,
    localrule: True
    params:
        **step("results.latex_table"),
    shell:
        RUN


rule experiment_report:
    input:
        UNRECORDED,
        results=expand(f"{EXPERIMENT}/{{file}}", file=RESULT_FILES, allow_missing=True),
    output:
        output=f"{EXPERIMENT}/report.html",
    log:
        f"{EXPERIMENT}/logs/report.log",
    resources:
        **SMALL_NEEDS,
    params:
        **step("results.experiment_report"),
        template=digest(package_files("mrsed.results.report").joinpath("page.html").read_text("utf-8")),
    shell:
        RUN


rule default_table:
    input:
        UNRECORDED,
        originals=multiext(f"{DEFAULT_EXPERIMENT}/{{result}}", ".tsv", ".json"),
    output:
        copies=multiext("results/{result}", ".tsv", ".json"),
    log:
        f"{DEFAULT_EXPERIMENT}/logs/copy_{{result}}.log",
    wildcard_constraints:
        **TABLES,
    localrule: True
    params:
        **step("plain.copy_files", rule="default_table"),
    shell:
        RUN


use rule default_table as default_figure with:
    input:
        UNRECORDED,
        originals=multiext(f"{DEFAULT_EXPERIMENT}/{{result}}", ".png", ".json"),
    output:
        copies=multiext("results/{result}", ".png", ".json"),
    wildcard_constraints:
        **FIGURES,
    localrule: True
    params:
        **step("plain.copy_files", rule="default_figure"),


rule default_in_other_format:
    input:
        UNRECORDED,
        originals=f"{DEFAULT_EXPERIMENT}/{{file}}",
    output:
        copies="results/{file}",
    log:
        f"{DEFAULT_EXPERIMENT}/logs/copy_{{file}}.log",
    wildcard_constraints:
        **OTHER_FORMATS,
    localrule: True
    params:
        **step("plain.copy_files", rule="default_in_other_format"),
    shell:
        RUN


rule default_report:
    input:
        UNRECORDED,
        # These make the default target leave every result as results/NAME.
        expand("results/{file}", file=RESULT_FILES),
        originals=f"{DEFAULT_EXPERIMENT}/report.html",
    output:
        copies="results/report.html",
    log:
        f"{DEFAULT_EXPERIMENT}/logs/copy_report.log",
    localrule: True
    params:
        **step("plain.copy_files", rule="default_report"),
    shell:
        RUN
