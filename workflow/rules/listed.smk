# Any corpus that only lists its recordings and their labels.


include: "../helpers/listed.smk"


rule listed_classes:
    input:
        UNRECORDED,
    output:
        output=CLASSES,
    log:
        f"{CORPUS}/logs/listed_classes.log",
    wildcard_constraints:
        **LISTED,
    localrule: True
    params:
        **step(
            "plain.write_known",
            rule="listed_classes",
            value=lambda wc: listings_and_classes(wc.corpus)[1],
        ),
    shell:
        RUN


use rule listed_classes as listed_about with:
    output:
        output=ABOUT,
    log:
        f"{CORPUS}/logs/listed_about.log",
    localrule: True
    params:
        **step(
            "plain.write_known",
            rule="listed_about",
            value=lambda wc: About(title=PLAN.corpora[wc.corpus].title),
        ),


rule listed_clips:
    input:
        UNRECORDED,
    output:
        clips=CLIPS,
    log:
        f"{CORPUS}/logs/listed_clips_{{split}}.log",
    wildcard_constraints:
        **LISTED,
    resources:
        **READING_NEEDS,
    params:
        **step("listed.listed_clips", settings=LISTED_SETTINGS),
        audio=listed_audio,
    shell:
        RUN


rule listed_labels:
    input:
        UNRECORDED,
        clips=CLIPS,
    output:
        labels=LABELS,
    log:
        f"{CORPUS}/logs/listed_labels_{{split}}.log",
    wildcard_constraints:
        **LISTED,
    resources:
        **SMALL_NEEDS,
    params:
        **step("listed.listed_labels", settings=LISTED_SETTINGS),
        labels=lambda wc: digest(listing(wc).labels.to_csv(index=False)),
    shell:
        RUN
