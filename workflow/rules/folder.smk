"""A user's folder becomes a corpus. Each rule's params hold only its own share of the survey."""

from functools import cache

from mrsed.corpora.settings import About, CorpusSettings

FOLDER_SOUNDBANK = CORPUS + "/soundbank"
FOLDER_MIXED = CORPUS + "/{split}/mixed"


@cache
def folder_survey(corpus):
    from mrsed.corpora.folder.survey import survey_folder  # imports pandas

    return survey_folder(PLAN.corpora[corpus].of_survey())


def folder_settings(wc):
    return PLAN.corpora[wc.corpus].of_survey().model_dump_json()


def folder_content(wc, share, recordings):
    """As a param: the recordings' audio, apart from their labels. The steps name broken links."""
    root = folder_survey(wc.corpus).root
    files = filter(Path.exists, (root / recording.file for recording in recordings))
    places = [(each.file, each.part, each.held_out) for each in recordings]
    return digest([places, files_digest(root, files, Path(f".snakemake/mrsed/{wc.corpus}.{share}.json"))])


def folder_sounds(wc):
    sounds = folder_survey(wc.corpus).ingredients
    return digest([folder_content(wc, "sounds", sounds), [list(each.classes) for each in sounds]])


def folder_label_digest(wc):
    return digest([(sorted(each.classes), each.events) for each in folder_survey(wc.corpus).of_split(wc.split)])


def folder_about(wc):
    return About(title=PLAN.corpora[wc.corpus].title, notes=folder_survey(wc.corpus).caveats()).model_dump_json()


def folder_audio(wc):
    return PLAN.corpora[wc.corpus].model_dump_json(include=set(CorpusSettings.model_fields))


def folder_scene_settings(wc):
    return PLAN.corpora[wc.corpus].of_scenes(wc.split, FOLDER_SOUNDBANK.format(corpus=wc.corpus))


def folder_mixed(filename):
    """As an input: that file of the split's scenes, if it has any."""
    return lambda wc: [f"{FOLDER_MIXED}/{filename}"] if folder_survey(wc.corpus).has_scenes(wc.split) else []


use rule describe_soundbank as folder_describe with:
    log:
        CORPUS + "/logs/folder_describe.log",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
    params:
        settings=folder_about,
        code=code("describe_soundbank"),


rule folder_classes:
    output:
        CLASSES,
    log:
        CORPUS + "/logs/folder_classes.log",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
    params:
        settings=folder_settings,
        classes=lambda wc: digest(folder_survey(wc.corpus).classes),
        code=code("folder_classes"),
    shell:
        "{STEP}.folder_classes --log {log:q} --settings {params.settings:q} --classes {output:q}"


rule folder_soundbank:
    output:
        soundbank=directory(FOLDER_SOUNDBANK),
        index=SOUND_INDEX,
    log:
        CORPUS + "/logs/folder_soundbank.log",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
    params:
        settings=folder_settings,
        audio=folder_audio,
        sounds=folder_sounds,
        code=code("folder_soundbank"),
    shell:
        "{STEP}.folder_soundbank --log {log:q} --settings {params.settings:q} --audio {params.audio:q}"
        " --soundbank {output.soundbank:q} --index {output.index:q}"


use rule synthesise as folder_synthesise with:
    input:
        SOUND_INDEX,
    output:
        scenes=directory(FOLDER_MIXED + "/scenes"),
        clips=FOLDER_MIXED + "/clips.tsv",
        labels=FOLDER_MIXED + "/labels.tsv",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
        split="strong|validation",
    threads: lambda wc: folder_scene_settings(wc).useful_workers
    params:
        settings=lambda wc: folder_scene_settings(wc).model_dump_json(),
        occurrences="",
        code=code("synthesise"),


rule folder_clips:
    input:
        folder_mixed("clips.tsv"),
    output:
        clips=CLIPS,
        parts=directory(CORPUS + "/{split}/parts"),
    log:
        CORPUS + "/logs/folder_clips_{split}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
        split=one_of(SPLITS),
    params:
        settings=folder_settings,
        audio=lambda wc: folder_content(wc, wc.split, folder_survey(wc.corpus).of_split(wc.split)),
        code=code("folder_clips"),
    shell:
        "{STEP}.folder_clips --log {log:q} --settings {params.settings:q} --split {wildcards.split}"
        " --scenes {input:q} --parts {output.parts:q} --clips {output.clips:q}"


rule folder_labels:
    input:
        clips=CLIPS,
        scenes=folder_mixed("labels.tsv"),
    output:
        LABELS,
    log:
        CORPUS + "/logs/folder_labels_{split}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("folder"),
        split=one_of(SPLITS),
    params:
        settings=folder_settings,
        labels=folder_label_digest,
        code=code("folder_labels"),
    shell:
        "{STEP}.folder_labels --log {log:q} --settings {params.settings:q} --split {wildcards.split}"
        " --clips {input.clips:q} --scenes {input.scenes:q} --labels {output:q}"
