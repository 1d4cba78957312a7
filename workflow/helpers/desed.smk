# Paths and functions for rules/desed.smk.

import atexit

from mrsed.corpora.desed import layout as desed_layout
from mrsed.workflow.desed_plan import DesedPlan
from mrsed.workflow.startup import is_dry_run

DESED = corpora_of_kind("desed")
DESED_SHARDS = DESED | {
    "split": one_of(part for part in desed_layout.PLACES if part != "strong"),
    "shard": r"\d+",
}
DESED_SETTINGS = Untracked(lambda wc: desed(wc).corpus)  # each rule tracks only what it depends on
DESED_FETCHED = f"{CORPUS}/{{split}}/fetched/{{shard}}"
DESED_INGREDIENT = f"{CORPUS}/strong/fetched/{{ingredient}}"
DESED_RENDERED = f"{CORPUS}/strong/audio"
DESED_DRAWN = f"{CORPUS}/strong/drawn"
DESED_DRAW_WORKERS = 4
DESED_PLANS = {
    name: DesedPlan(name, corpus, content) for name, corpus in PLAN.corpora.items() if corpus.kind == "desed"
}


def desed(wc):
    return DESED_PLANS[wc.corpus]


def desed_made_audio(wc):
    """Return the folder in which the workflow makes the split's audio, if it does."""
    if wc.split != "strong" or desed(wc).layout.copied_labels("strong"):
        return None
    return DESED_DRAWN if desed(wc).corpus.drawn else DESED_RENDERED


def desed_ingredients(*names):
    return expand(DESED_INGREDIENT, ingredient=names, allow_missing=True)


def desed_jams(wc):
    return desed_ingredients("jams") if desed_made_audio(wc) == DESED_RENDERED else []


def desed_before_backgrounds(wc):
    """The backgrounds are fetched only once the JAMS are known to find their foregrounds."""
    waits = wc.ingredient == "background" and desed(wc).layout.renders_synthetic()
    return desed_ingredients("jams", "foreground") if waits else []


def desed_receipts(wc):
    shards = desed(wc).shards(wc.split)
    return [DESED_FETCHED.format(corpus=wc.corpus, split=part, shard=shard) for part, shard in shards]


def desed_note_training(wc, output):
    """Enter a training in the dry run's summary. As this param takes `output`, it is not tracked."""
    if plan := DESED_PLANS.get(PLAN.experiments[wc.experiment].corpus):
        plan.note_training(output.model, training_settings(wc), wc.experiment, int(wc.run))


def desed_draw_needs(wc):
    return allowances.synthesis(desed(wc).corpus.drawn.clips * 10 / 3600, DESED_DRAW_WORKERS)


# Snakemake has no handler for the end of a dry run.
if is_dry_run():
    for desed_plan in DESED_PLANS.values():
        atexit.register(desed_plan.print_summary)
