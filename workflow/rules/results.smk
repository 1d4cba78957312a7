"""Tables, figures and the report. mrsed.report.catalogue lists them."""

import json

from mrsed.report.catalogue import TABLES
from mrsed.results.subject import Subject

F1 = SYSTEM + "/{split}.f1.json"


rule score_f1:
    input:
        classes=of_corpus(CLASSES),
        clips=of_corpus(CLIPS),
        labels=of_corpus(LABELS),
        events=EVENTS,
    output:
        F1,
    log:
        SYSTEM + "/logs/score_f1_{split}.log",
    params:
        code=code("score_f1"),
    shell:
        "{STEP}.score_f1 --log {log:q} --classes {input.classes:q} --clips {input.clips:q}"
        " --labels {input.labels:q} --events {input.events:q} --output {output:q}"


def result_subject(wc):
    result, experiment = TABLES[wc.result], PLAN.experiments[wc.experiment]
    systems = getattr(experiment.compare, result.compares)
    return Subject(
        title=result.title,
        split=result.split,
        systems=systems,
        runs=experiment.runs,
        tuned_systems=[name for name in systems if PLAN.decoders[PLAN.system(name).decoder].tune],
        settings={"recipe": PLAN.recipes[experiment.recipe].model_dump(mode="json")},
    )


def result_inputs(wc):
    subject = result_subject(wc)
    inputs = {"about": of_corpus(ABOUT)(wc), "classes": of_corpus(CLASSES)(wc)}
    for split in (*TRAINING_SPLITS, subject.split):
        inputs[f"clips_{split}"] = of_corpus(CLIPS, split=split)(wc)
        inputs[f"labels_{split}"] = of_corpus(LABELS, split=split)(wc)
    runs = range(1, subject.runs + 1)
    inputs[f"f1_{subject.split}"] = of_corpus(F1, system=subject.systems, run=runs, split=subject.split)(wc)
    return inputs


rule table:
    input:
        unpack(result_inputs),
    output:
        multiext(EXPERIMENT + "/{result}", ".tsv", ".json"),
    log:
        EXPERIMENT + "/logs/{result}.log",
    wildcard_constraints:
        result=one_of(TABLES),
    params:
        module=lambda wc: f"mrsed.tables.{TABLES[wc.result].module}",
        subject=lambda wc: result_subject(wc).model_dump_json(),
        inputs=lambda wc, input: json.dumps(dict(input.items())),
        code=lambda wc: code("table") + code_digest(f"mrsed.tables.{TABLES[wc.result].module}"),
    shell:
        "{STEP}.table --log {log:q} --module {params.module} --subject {params.subject:q}"
        " --inputs {params.inputs:q} --output {output[0]:q}"


rule default_table:
    input:
        multiext(f"results/{PLAN.default_experiment}/{{result}}", ".tsv", ".json"),
    output:
        multiext("results/{result}", ".tsv", ".json"),
    log:
        f"results/{PLAN.default_experiment}/logs/copy_{{result}}.log",
    wildcard_constraints:
        result=one_of(TABLES),
    localrule: True
    shell:
        "{STEP}.copy_files --log {log:q} --originals {input:q} --copies {output:q}"
