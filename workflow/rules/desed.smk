# DESED. Downloads go to the store, which no rule declares, so Snakemake never deletes one.
#
# A download's declared output is an empty receipt. Its code has no key, since the data stays the same.


include: "../helpers/desed.smk"


rule desed_classes:
    input:
        UNRECORDED,
    output:
        output=CLASSES,
    log:
        f"{CORPUS}/logs/classes.log",
    wildcard_constraints:
        **DESED,
    localrule: True
    params:
        **step("plain.write_known", rule="desed_classes", value=desed_layout.CLASS_NAMES),
    shell:
        RUN


use rule desed_classes as desed_about with:
    output:
        output=ABOUT,
    log:
        f"{CORPUS}/logs/about.log",
    localrule: True
    params:
        **step("plain.write_known", rule="desed_about", value=lambda wc: desed(wc).layout.about()),


rule desed_fetch:
    input:
        UNRECORDED,
    output:
        touch(DESED_FETCHED),
    log:
        f"{CORPUS}/logs/fetch-{{split}}-{{shard}}.log",
    wildcard_constraints:
        **DESED_SHARDS,
    # Each split's first shard goes first, as it shows whether the split can reach its minimum.
    priority: lambda wc: int(wc.shard == "0")
    localrule: True
    resources:
        zenodo=lambda wc: int(wc.split == "evaluation"),
        youtube=lambda wc: int(wc.split != "evaluation"),
    params:
        **step(
            "desed.desed_fetch",
            settings=DESED_SETTINGS,
            key="",
            intake_key=lambda wc: desed(wc).intake_key(wc.split),
            asking_key=lambda wc: desed(wc).asking_key(wc.split),
        ),
        wanted=lambda wc: desed(wc).wanted(wc.split),
        at_hand=lambda wc: desed(wc).at_hand(wc.split),
        tracked=lambda wc: desed(wc).settings("store", "shard_clips"),
        noted=lambda wc, output: desed(wc).note_part(wc.split),
    shell:
        RUN


rule desed_ingredient:
    input:
        UNRECORDED,
        desed_before_backgrounds,
    output:
        touch(DESED_INGREDIENT),
    log:
        f"{CORPUS}/logs/fetch-{{ingredient}}.log",
    wildcard_constraints:
        **DESED,
        ingredient=one_of(desed_layout.INGREDIENTS),
    localrule: True
    resources:
        zenodo=1,
    params:
        **step("desed.desed_ingredient", settings=DESED_SETTINGS, key=""),
        noted=lambda wc, output: desed(wc).note_ingredient(wc.ingredient),
        copied=lambda wc: desed(wc).copied_ingredient(wc.ingredient),
        store=lambda wc: str(desed(wc).corpus.store),
    shell:
        RUN


rule desed_render:
    input:
        UNRECORDED,
        expand(DESED_INGREDIENT, ingredient=desed_layout.INGREDIENTS, allow_missing=True),
    output:
        folder=directory(DESED_RENDERED),
    log:
        f"{CORPUS}/logs/render.log",
    wildcard_constraints:
        **DESED,
    resources:
        **READING_NEEDS,
    params:
        **step("desed.desed_render", settings=DESED_SETTINGS),
        sample_rate=lambda wc: desed(wc).corpus.sample_rate,
    shell:
        RUN


rule desed_occurrences:
    input:
        UNRECORDED,
    output:
        occurrences=f"{CORPUS}/strong/occurrences.json",
    log:
        f"{CORPUS}/logs/occurrences.log",
    wildcard_constraints:
        **DESED,
    localrule: True
    params:
        **step(
            "desed.desed_occurrences",
            settings=DESED_SETTINGS,
            key="",
            sha256=lambda wc: desed(wc).corpus.occurrences_sha256,
        ),
    shell:
        RUN


rule desed_soundbank:
    input:
        UNRECORDED,
        expand(DESED_INGREDIENT, ingredient=desed_layout.SOUNDS, allow_missing=True),
    output:
        soundbank=directory(MADE_SOUNDBANK),
        index=SOUND_INDEX,
    log:
        f"{CORPUS}/logs/soundbank.log",
    wildcard_constraints:
        **DESED,
    resources:
        **READING_NEEDS,
    params:
        **step("desed.desed_soundbank", settings=DESED_SETTINGS),
    shell:
        RUN


rule desed_draw:
    input:
        UNRECORDED,
        soundbank=MADE_SOUNDBANK,
        index=SOUND_INDEX,
        occurrences=rules.desed_occurrences.output,
    output:
        folder=directory(DESED_DRAWN),
    log:
        f"{CORPUS}/logs/draw.log",
    wildcard_constraints:
        **DESED,
    threads: DESED_DRAW_WORKERS
    resources:
        **needs(desed_draw_needs),
    params:
        **step("desed.desed_draw", settings=DESED_SETTINGS, drawn=lambda wc: desed(wc).corpus.drawn),
        sample_rate=lambda wc: desed(wc).corpus.sample_rate,
    shell:
        RUN


rule desed_labels:
    input:
        UNRECORDED,
        desed_jams,
        drawn=lambda wc: DESED_DRAWN if desed_made_audio(wc) == DESED_DRAWN else [],
    output:
        labels=LABELS,
    log:
        f"{CORPUS}/logs/labels-{{split}}.log",
    wildcard_constraints:
        **DESED,
        split=one_of(SPLITS),
    localrule: True
    params:
        **step("desed.desed_labels", settings=DESED_SETTINGS),
        wanted=lambda wc: desed(wc).wanted(wc.split),
        copied=lambda wc: desed(wc).copied_labels(wc.split),
    shell:
        RUN


rule desed_clips:
    input:
        UNRECORDED,
        desed_receipts,
        rendered=lambda wc: desed_made_audio(wc) or [],
    output:
        clips=CLIPS,
    log:
        f"{CORPUS}/logs/clips-{{split}}.log",
    wildcard_constraints:
        **DESED,
        split=one_of(SPLITS),
    resources:
        **READING_NEEDS,
    params:
        **step("desed.desed_clips", settings=DESED_SETTINGS),
        wanted=lambda wc: desed(wc).wanted(wc.split),
        copied=lambda wc: desed(wc).copied_audio(wc.split),
    shell:
        RUN
