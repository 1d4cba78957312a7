"""DESED. Downloads go to the store, which no rule declares, so Snakemake never deletes one.

A download's declared output is an empty receipt. It has no `code` param: the data stays the same.
"""

import atexit
import json
from itertools import groupby

from mrsed.corpora.desed import layout as desed_layout
from mrsed.corpora.desed import pending as desed_pending

DESED_FETCHED = CORPUS + "/{split}/fetched/{shard}"
DESED_INGREDIENT = CORPUS + "/strong/fetched/{ingredient}"
DESED_RENDERED = CORPUS + "/strong/audio"
DESED_DRAWN = CORPUS + "/strong/drawn"
DESED_LAYOUTS = {
    name: desed_layout.Layout(corpus) for name, corpus in PLAN.corpora.items() if corpus.kind == "desed"
}

# File locks enforce these limits; the resources keep waiting jobs from holding a core.
workflow.register_resource("zenodo", 1)
workflow.register_resource("youtube", 1)


def desed(wc):
    return DESED_LAYOUTS[wc.corpus]


def desed_settings(wc, output):
    """Snakemake does not track a param that takes `output`. Each rule tracks only what it depends on."""
    return desed(wc).corpus.model_dump_json()


def desed_made_audio(wc):
    """The folder in which the workflow makes the split's audio, if it does."""
    if wc.split != "strong" or desed(wc).copied_labels("strong"):
        return None
    return DESED_DRAWN if desed(wc).corpus.drawn else DESED_RENDERED


def desed_label_sources(wc):
    jams = DESED_INGREDIENT.replace("{ingredient}", "jams")
    return {DESED_DRAWN: DESED_DRAWN, DESED_RENDERED: jams, None: []}[desed_made_audio(wc)]


def desed_list(wc):
    """The names of a split's clips, which stay the same when a label is corrected."""
    copied = desed(wc).copied_labels(wc.split)
    return digest(desed_layout.clip_names(copied) if copied else desed(wc).corpus.label_sha256.get(wc.split))


def desed_copied(files):
    """The place and content of some files of the user's copy."""
    folders = groupby(sorted(filter(None, files), key=str), lambda file: file.parent)
    return digest([(str(folder), content(folder, inside)) for folder, inside in folders])


def desed_audio_sources(wc):
    if wc.split == "strong":
        return desed_made_audio(wc) or []
    shards = range(desed_layout.shard_count(desed(wc).corpus, wc.split))
    return expand(DESED_FETCHED, shard=shards, allow_missing=True)


def desed_announce():
    jobs = workflow.dag.needrun_jobs(exclude_finished=False) if workflow.dryrun else []
    costs = [job.params.cost for job in jobs if job.rule.name in ("desed_fetch", "desed_ingredient")]
    if text := desed_pending.announcement(costs):
        print(text)


# Snakemake has no handler for the end of a dry run.
atexit.register(desed_announce)


localrules:
    desed_classes,
    desed_about,
    desed_labels,
    desed_fetch,
    desed_ingredient,
    desed_occurrences,


rule desed_classes:
    output:
        CLASSES,
    log:
        CORPUS + "/logs/classes.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
    params:
        text=json.dumps(desed_layout.CLASS_NAMES),
    shell:
        "{STEP}.desed_describe --log {log:q} --text {params.text:q} --output {output:q}"


use rule desed_classes as desed_about with:
    output:
        ABOUT,
    log:
        CORPUS + "/logs/about.log",
    params:
        text=lambda wc: desed(wc).about().model_dump_json(),


rule desed_fetch:
    output:
        touch(DESED_FETCHED),
    log:
        CORPUS + "/logs/fetch-{split}-{shard}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
        split="weak|unlabelled|validation|evaluation",
        shard=r"\d+",
    params:
        settings=desed_settings,
        cost=lambda wc, output: desed_pending.clips_cost(desed(wc), wc.split, int(wc.shard)),
        wanted=desed_list,
        copied=lambda wc: digest(sorted(desed(wc).copied_audio(wc.split))),
        tracked=lambda wc: desed(wc).corpus.model_dump_json(include={"store", "fetch_videos", "shard_clips"}),
    resources:
        zenodo=lambda wc: int(wc.split == "evaluation"),
        youtube=lambda wc: int(wc.split != "evaluation"),
    shell:
        "{STEP}.desed_fetch --log {log:q} --settings {params.settings:q} --split {wildcards.split}"
        " --shard {wildcards.shard}"


rule desed_ingredient:
    output:
        touch(DESED_INGREDIENT),
    log:
        CORPUS + "/logs/fetch-{ingredient}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
        ingredient=one_of(desed_layout.INGREDIENTS),
    params:
        settings=desed_settings,
        cost=lambda wc, output: desed_pending.ingredient_cost(desed(wc), wc.ingredient),
        copied=lambda wc: desed_copied(desed(wc).copied_ingredient(wc.ingredient)),
        store=lambda wc: str(desed(wc).corpus.store),
    resources:
        zenodo=1,
    shell:
        "{STEP}.desed_ingredient --log {log:q} --settings {params.settings:q} --ingredient {wildcards.ingredient}"


rule desed_render:
    input:
        expand(DESED_INGREDIENT, ingredient=desed_layout.INGREDIENTS, allow_missing=True),
    output:
        directory(DESED_RENDERED),
    log:
        CORPUS + "/logs/render.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
    params:
        settings=desed_settings,
        sample_rate=lambda wc: desed(wc).corpus.sample_rate,
        code=code("desed_render"),
    shell:
        "{STEP}.desed_render --log {log:q} --settings {params.settings:q} --folder {output:q}"


rule desed_occurrences:
    output:
        CORPUS + "/strong/occurrences.json",
    log:
        CORPUS + "/logs/occurrences.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
    params:
        settings=desed_settings,
        sha256=lambda wc: desed(wc).corpus.occurrences_sha256,
    shell:
        "{STEP}.desed_occurrences --log {log:q} --settings {params.settings:q} --sha256 {params.sha256:q}"
        " --occurrences {output:q}"


rule desed_draw:
    input:
        expand(DESED_INGREDIENT, ingredient=desed_layout.SOUNDS, allow_missing=True),
        occurrences=rules.desed_occurrences.output,
    output:
        directory(DESED_DRAWN),
    log:
        CORPUS + "/logs/draw.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
    threads: 4
    params:
        settings=desed_settings,
        drawn=lambda wc: desed(wc).corpus.drawn.model_dump_json(),
        sample_rate=lambda wc: desed(wc).corpus.sample_rate,
        code=code("desed_draw"),
    shell:
        "{STEP}.desed_draw --log {log:q} --settings {params.settings:q} --drawn {params.drawn:q}"
        " --occurrences {input.occurrences:q} --folder {output:q} --workers {threads}"


rule desed_labels:
    input:
        desed_label_sources,
    output:
        LABELS,
    log:
        CORPUS + "/logs/labels-{split}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
        split=one_of(SPLITS),
    params:
        settings=desed_settings,
        wanted=desed_list,
        drawn=lambda wc, input: ["--drawn", *input] if desed_made_audio(wc) == DESED_DRAWN else [],
        copied=lambda wc: desed_copied([desed(wc).copied_labels(wc.split)]),
        code=code("desed_labels"),
    shell:
        "{STEP}.desed_labels --log {log:q} --settings {params.settings:q} --split {wildcards.split}"
        " {params.drawn:q} --labels {output:q}"


rule desed_clips:
    input:
        desed_audio_sources,
    output:
        clips=CLIPS,
    log:
        CORPUS + "/logs/clips-{split}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("desed"),
        split=one_of(SPLITS),
    params:
        settings=desed_settings,
        rendered=lambda wc, input: ["--rendered", *input] if desed_made_audio(wc) else [],
        wanted=desed_list,
        copied=lambda wc: desed_copied(desed(wc).copied_audio(wc.split).values()),
        min_coverage=lambda wc: desed(wc).corpus.min_coverage,
        code=code("desed_clips"),
    shell:
        "{STEP}.desed_clips --log {log:q} --settings {params.settings:q} --split {wildcards.split}"
        " {params.rendered:q} --clips {output.clips:q}"
