# Paths and functions for rules/soundbank.smk.

from mrsed.corpora.settings import About
from mrsed.corpora.synthesis.settings import GENERATED_SOUNDBANKS, locate

SOUNDBANK = corpora_of_kind("soundbank")
DEMO_SEEDS = {"demo": 0, "demo-evaluation": 1}  # of the soundbanks that the project generates itself
DEMO_BANKS = {"bank": one_of(DEMO_SEEDS)}
EVALUATION_SOUND_INDEX = f"{CORPUS}/evaluation_sounds.tsv"
OTHERS = f"{CORPUS}/{{others}}"  # `others` is the setting that names the folder


def generated(soundbank):
    """As an input: the soundbank, if a rule makes it."""
    return [str(Path(soundbank))] if Path(soundbank).is_relative_to(GENERATED_SOUNDBANKS) else []


@plain_errors()
def soundbank_content(soundbank):
    if generated(soundbank):
        return ""
    from mrsed.corpora.synthesis.layout import class_folders, listed  # imports numpy

    root = locate(soundbank)
    return digest([content(root, listed(root).files), [folder.name for folder in class_folders(root)]])


@plain_errors()
def file_content(setting):
    if not setting:
        return ""
    path = locate(setting)
    return content(path, [path])


def soundbank_of(wc):
    """Only a corpus of the kind `soundbank` is read where it lies."""
    corpus = PLAN.corpora[wc.corpus]
    return corpus.soundbank if corpus.kind == "soundbank" else MADE_SOUNDBANK.format(corpus=wc.corpus)


def made_soundbank(wc):
    return [] if PLAN.corpora[wc.corpus].kind == "soundbank" else MADE_SOUNDBANK


@plain_errors()
def soundbank_place(wc):
    """One that a rule makes may not exist yet, and never moves."""
    soundbank = soundbank_of(wc)
    return soundbank if made_soundbank(wc) or generated(soundbank) else str(locate(soundbank))


def split_settings(wc):
    return PLAN.corpora[wc.corpus].of_split(wc.split)


@plain_errors()
def folder_of_others(corpus, others):
    """As a setting: the one that is named, or else the soundbank's own, or else None."""
    from mrsed.corpora.synthesis.layout import other_folder  # imports numpy

    settings = PLAN.corpora[corpus]
    soundbank = settings.soundbank if others == "other" else settings.evaluation_soundbank
    if getattr(settings, others) or generated(soundbank):
        return getattr(settings, others)
    folder = other_folder(locate(soundbank))
    return folder and f"{soundbank}/{folder.name}"


def other_settings(wc):
    folder = folder_of_others(wc.corpus, wc.others)
    return PLAN.corpora[wc.corpus].of_others(folder, for_evaluation=wc.others != "other")


@plain_errors()
def other_content(wc):
    from mrsed.core.audio import audio_under  # imports numpy

    folder = locate(other_settings(wc).folder)
    return content(folder, audio_under(folder).files)


def other_index(wc, others="other"):
    """As an input: the index of a soundbank's other sounds, if it has any."""
    has_them = PLAN.corpora[wc.corpus].kind == "soundbank" and folder_of_others(wc.corpus, others)
    return [f"{CORPUS}/{others}.tsv"] if has_them else []


def sound_index(wc):
    """Other sounds are an input only of the splits that use them."""
    settings = split_settings(wc)
    if not settings.clips:
        return []
    index, others = (
        (EVALUATION_SOUND_INDEX, "evaluation_other") if wc.split == "evaluation" else (SOUND_INDEX, "other")
    )
    return [index, *(other_index(wc, others) if settings.strangers or settings.scenes.others else [])]
