# Tables, figures and the report. mrsed.results.catalogue lists them.


include: "scoring.smk"
include: "../helpers/results.smk"


rule table:
    input:
        unpack(lambda wc: inputs_of(PLAN, wc.experiment, RESULTS[wc.result], RESULT_INPUTS)),
    output:
        result=f"{RESULT}.tsv",
        sidecar=f"{RESULT}.json",
    log:
        f"{EXPERIMENT}/logs/{{result}}.log",
    wildcard_constraints:
        result=results_ending(".tsv"),
    conda:
        CONDA
    resources:
        **RESULT_NEEDS,
    params:
        **step("table"),
        module=lambda wc: RESULTS[wc.result].module,
        subject=lambda wc: subject_of(PLAN, wc.experiment, RESULTS[wc.result]).model_dump_json(),
        inputs=lambda wc, input: json.dumps(dict(input.items())),
        module_code=lambda wc: code_digest(f"mrsed.results.{RESULTS[wc.result].module}"),
    shell:
        "{params.step} --log {log:q} --module {params.module} --subject {params.subject:q}"
        " --inputs {params.inputs:q} --output {output.result:q}"


use rule table as figure with:
    output:
        result=f"{RESULT}.png",
        sidecar=f"{RESULT}.json",
    wildcard_constraints:
        result=results_ending(".png"),
    params:
        **step("figure"),


rule experiment_report:
    input:
        expand(f"{EXPERIMENT}/{{file}}", file=RESULT_FILES, allow_missing=True),
    output:
        f"{EXPERIMENT}/report.html",
    log:
        f"{EXPERIMENT}/logs/report.log",
    conda:
        CONDA
    resources:
        **SMALL_NEEDS,
    params:
        **step("report"),
        template=digest(package_files("mrsed.results.report").joinpath("page.html").read_text("utf-8")),
    shell:
        "{params.step} --log {log:q} --experiment {wildcards.experiment:q} --results {input:q} --output {output:q}"


rule default_table:
    input:
        multiext(f"{DEFAULT_EXPERIMENT}/{{result}}", ".tsv", ".json"),
    output:
        multiext("results/{result}", ".tsv", ".json"),
    log:
        f"{DEFAULT_EXPERIMENT}/logs/copy_{{result}}.log",
    wildcard_constraints:
        result=results_ending(".tsv"),
    localrule: True
    conda:
        CONDA
    params:
        step=command("copy_files"),
    shell:
        "{params.step} --log {log:q} --originals {input:q} --copies {output:q}"


use rule default_table as default_figure with:
    input:
        multiext(f"{DEFAULT_EXPERIMENT}/{{result}}", ".png", ".json"),
    output:
        multiext("results/{result}", ".png", ".json"),
    wildcard_constraints:
        result=results_ending(".png"),


rule default_report:
    input:
        page=f"{DEFAULT_EXPERIMENT}/report.html",
        # So that the default target leaves every result as results/NAME.
        results=expand("results/{file}", file=RESULT_FILES),
    output:
        "results/report.html",
    log:
        f"{DEFAULT_EXPERIMENT}/logs/copy_report.log",
    localrule: True
    conda:
        CONDA
    params:
        step=command("copy_files"),
    shell:
        "{params.step} --log {log:q} --originals {input.page:q} --copies {output:q}"
