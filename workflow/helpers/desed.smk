# Paths and functions for rules/desed.smk.

import atexit
import json
from itertools import groupby

from mrsed.corpora.desed import layout as desed_layout
from mrsed.corpora.desed import pending as desed_pending

DESED_FETCHED = f"{CORPUS}/{{split}}/fetched/{{shard}}"
DESED_INGREDIENT = f"{CORPUS}/strong/fetched/{{ingredient}}"
DESED_RENDERED = f"{CORPUS}/strong/audio"
DESED_DRAWN = f"{CORPUS}/strong/drawn"
DESED_DRAW_WORKERS = 4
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


@plain_errors()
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


def desed_draw_needs(wc):
    return allowances.synthesis(desed(wc).corpus.drawn.clips * 10 / 3600, DESED_DRAW_WORKERS)


def desed_announce():
    jobs = workflow.dag.needrun_jobs(exclude_finished=False) if workflow.dryrun else []
    costs = [
        job.params.cost
        for job in jobs
        if "cost" in job.rule.params.keys() and job.rule.module_globals is globals()
    ]
    if text := desed_pending.announcement(costs):
        print(text)


# Snakemake has no handler for the end of a dry run.
atexit.register(desed_announce)
