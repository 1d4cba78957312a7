# A user's folder becomes a corpus. Each rule's params hold only its own share of the survey.


include: "../helpers/folder.smk"


rule folder_describe:
    input:
        UNRECORDED,
    output:
        output=ABOUT,
    log:
        f"{CORPUS}/logs/folder_describe.log",
    wildcard_constraints:
        **FOLDER,
    localrule: True
    params:
        **step("plain.write_known", rule="folder_describe", value=folder_about),
    shell:
        RUN


rule folder_classes:
    input:
        UNRECORDED,
    output:
        classes=CLASSES,
    log:
        f"{CORPUS}/logs/folder_classes.log",
    wildcard_constraints:
        **FOLDER,
    localrule: True
    params:
        **step("folder.folder_classes", settings=folder_settings),
        classes=lambda wc: digest(folder_survey(wc.corpus).classes),
    shell:
        RUN


rule folder_soundbank:
    input:
        UNRECORDED,
    output:
        soundbank=directory(MADE_SOUNDBANK),
        index=SOUND_INDEX,
    log:
        f"{CORPUS}/logs/folder_soundbank.log",
    wildcard_constraints:
        **FOLDER,
    resources:
        **READING_NEEDS,
    params:
        **step(
            "folder.folder_soundbank",
            settings=folder_settings,
            splits=["strong", "validation"],
            audio=folder_audio,
        ),
        sounds=lambda wc: folder_sounds(wc, "strong", "validation"),
    shell:
        RUN


# Apart from the others, so that no training descends from a test's sounds.
rule folder_test_soundbank:
    input:
        UNRECORDED,
    output:
        soundbank=directory(MADE_TEST_SOUNDBANK),
        index=EVALUATION_SOUND_INDEX,
    log:
        f"{CORPUS}/logs/folder_test_soundbank.log",
    wildcard_constraints:
        **FOLDER,
    resources:
        **READING_NEEDS,
    params:
        **step(
            "folder.folder_soundbank",
            rule="folder_test_soundbank",
            settings=folder_settings,
            splits=["evaluation"],
            audio=folder_audio,
        ),
        sounds=lambda wc: folder_sounds(wc, "evaluation"),
    shell:
        RUN


rule folder_synthesise:
    input:
        UNRECORDED,
        index=lambda wc: EVALUATION_SOUND_INDEX if wc.split == "evaluation" else SOUND_INDEX,
    output:
        scenes=directory(f"{FOLDER_MIXED}/scenes"),
        clips=f"{FOLDER_MIXED}/clips.tsv",
        labels=f"{FOLDER_MIXED}/labels.tsv",
    log:
        f"{CORPUS}/logs/synthesise_{{split}}.log",
    wildcard_constraints:
        **FOLDER,
        split="strong|validation|evaluation",
    threads: lambda wc: folder_scene_settings(wc).useful_workers
    resources:
        **needs(lambda wc: synthesis_needs(folder_scene_settings(wc))),
    params:
        **step("soundbank.synthesise", rule="folder_synthesise", settings=folder_scene_settings),
    shell:
        RUN


rule folder_clips:
    input:
        UNRECORDED,
        scenes=folder_mixed("clips.tsv"),
    output:
        clips=CLIPS,
        parts=directory(f"{CORPUS}/{{split}}/parts"),
    log:
        f"{CORPUS}/logs/folder_clips_{{split}}.log",
    wildcard_constraints:
        **FOLDER,
        split=one_of(SPLITS),
    resources:
        **READING_NEEDS,
    params:
        **step("folder.folder_clips", settings=folder_settings),
        audio=lambda wc: folder_content(wc, wc.split, folder_survey(wc.corpus).of_split(wc.split)),
    shell:
        RUN


rule folder_labels:
    input:
        UNRECORDED,
        clips=CLIPS,
        scenes=folder_mixed("labels.tsv"),
    output:
        labels=LABELS,
    log:
        f"{CORPUS}/logs/folder_labels_{{split}}.log",
    wildcard_constraints:
        **FOLDER,
        split=one_of(SPLITS),
    resources:
        **SMALL_NEEDS,
    params:
        **step("folder.folder_labels", settings=folder_settings),
        labels=folder_label_digest,
    shell:
        RUN
