"""A soundbank becomes a corpus: check its sounds, then synthesise each split."""

from mrsed.corpora.settings import About
from mrsed.corpora.synthesis.settings import GENERATED_SOUNDBANKS, locate

SOUND_INDEX = CORPUS + "/sounds.tsv"
EVALUATION_SOUND_INDEX = CORPUS + "/evaluation_sounds.tsv"


def generated(soundbank):
    """As an input: the soundbank, if a rule makes it."""
    return [str(Path(soundbank))] if Path(soundbank).is_relative_to(GENERATED_SOUNDBANKS) else []


def soundbank_content(soundbank):
    if generated(soundbank):
        return ""
    from mrsed.corpora.synthesis.layout import class_folders, sound_files  # imports numpy

    root = locate(soundbank)
    # The step names broken links and empty folders.
    files = filter(Path.exists, sound_files(root))
    return digest([content(root, files), [folder.name for folder in class_folders(root)]])


def file_content(setting):
    if not setting:
        return ""
    path = locate(setting)
    return content(path, [path])


def split_settings(wc):
    return PLAN.corpora[wc.corpus].of_split(wc.split)


def sound_index(wc):
    if not split_settings(wc).clips:
        return []
    return EVALUATION_SOUND_INDEX if wc.split == "evaluation" else SOUND_INDEX


rule index_soundbank:
    input:
        lambda wc: generated(PLAN.corpora[wc.corpus].soundbank),
    output:
        sounds=SOUND_INDEX,
        classes=CLASSES,
    log:
        CORPUS + "/logs/index_soundbank.log",
    wildcard_constraints:
        corpus=corpora_of_kind("soundbank"),
    params:
        settings=lambda wc: PLAN.corpora[wc.corpus].of_index().model_dump_json(),
        sounds=lambda wc: soundbank_content(PLAN.corpora[wc.corpus].soundbank),
        recordings=lambda wc: file_content(PLAN.corpora[wc.corpus].recordings),
        code=code("index_soundbank"),
    shell:
        "{STEP}.index_soundbank --log {log:q} --settings {params.settings:q}"
        " --index {output.sounds:q} --classes {output.classes:q}"


rule index_evaluation_soundbank:
    input:
        soundbank=lambda wc: generated(PLAN.corpora[wc.corpus].evaluation_soundbank),
        # Only for a check: the test scenes do not depend on the training sounds.
        classes=ancient(CLASSES),
    output:
        EVALUATION_SOUND_INDEX,
    log:
        CORPUS + "/logs/index_evaluation_soundbank.log",
    wildcard_constraints:
        corpus=corpora_of_kind("soundbank"),
    params:
        soundbank=lambda wc: PLAN.corpora[wc.corpus].evaluation_soundbank,
        sounds=lambda wc: soundbank_content(PLAN.corpora[wc.corpus].evaluation_soundbank),
        code=code("index_evaluation_soundbank"),
    shell:
        "{STEP}.index_evaluation_soundbank --log {log:q} --soundbank={params.soundbank:q}"
        " --classes {input.classes:q} --index {output:q}"


rule describe_soundbank:
    output:
        ABOUT,
    log:
        CORPUS + "/logs/describe_soundbank.log",
    wildcard_constraints:
        corpus=corpora_of_kind("soundbank"),
    params:
        settings=lambda wc: About(title=PLAN.corpora[wc.corpus].title).model_dump_json(),
        code=code("describe_soundbank"),
    shell:
        "{STEP}.describe_soundbank --log {log:q} --settings {params.settings:q} --about {output:q}"


rule synthesise:
    input:
        sound_index,
    output:
        scenes=directory(CORPUS + "/{split}/scenes"),
        clips=CLIPS,
        labels=LABELS,
    log:
        CORPUS + "/logs/synthesise_{split}.log",
    wildcard_constraints:
        corpus=corpora_of_kind("soundbank"),
        split=one_of(SPLITS),
    threads: lambda wc: split_settings(wc).useful_workers
    params:
        settings=lambda wc: split_settings(wc).model_dump_json(),
        occurrences=lambda wc: file_content(getattr(split_settings(wc).scenes, "occurrences", None)),
        code=code("synthesise"),
    shell:
        "{STEP}.synthesise --log {log:q} --settings {params.settings:q} --index {input:q} --workers {threads}"
        " --scenes {output.scenes:q} --clips {output.clips:q} --labels {output.labels:q}"
