# Paths and functions for rules/desed.smk.

import atexit
from itertools import groupby

from mrsed.corpora.desed import layout as desed_layout
from mrsed.corpora.desed import pending as desed_pending

DESED = corpora_of_kind("desed")
DESED_SETTINGS = Untracked(lambda wc: desed(wc).corpus)  # each rule tracks only what it depends on
DESED_FETCHED = f"{CORPUS}/{{split}}/fetched/{{shard}}"
DESED_INGREDIENT = f"{CORPUS}/strong/fetched/{{ingredient}}"
DESED_RENDERED = f"{CORPUS}/strong/audio"
DESED_DRAWN = f"{CORPUS}/strong/drawn"
DESED_DRAW_WORKERS = 4
DESED_LAYOUTS = {
    name: desed_layout.Layout(corpus) for name, corpus in PLAN.corpora.items() if corpus.kind == "desed"
}


def desed(wc):
    return DESED_LAYOUTS[wc.corpus]


def desed_made_audio(wc):
    """The folder in which the workflow makes the split's audio, if it does."""
    if wc.split != "strong" or desed(wc).copied_labels("strong"):
        return None
    return DESED_DRAWN if desed(wc).corpus.drawn else DESED_RENDERED


def desed_jams(wc):
    return DESED_INGREDIENT.replace("{ingredient}", "jams") if desed_made_audio(wc) == DESED_RENDERED else []


@plain_errors()
def desed_list(wc):
    """The names of a split's clips, which stay the same when a label is corrected."""
    copied = desed(wc).copied_labels(wc.split)
    return digest(desed_layout.clip_names(copied) if copied else desed(wc).corpus.label_sha256.get(wc.split))


def desed_copied(files):
    """The place and content of some files of the user's copy."""
    folders = groupby(sorted(filter(None, files), key=str), lambda file: file.parent)
    return digest([(str(folder), content(folder, inside)) for folder, inside in folders])


def desed_receipts(wc):
    if wc.split == "strong":
        return []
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
