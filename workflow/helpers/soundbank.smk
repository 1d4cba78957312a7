# Paths and functions for rules/soundbank.smk.

from mrsed.corpora.settings import About
from mrsed.corpora.synthesis.settings import GENERATED_SOUNDBANKS, locate

SOUNDBANK = corpora_of_kind("soundbank")
DEMO_SEEDS = {"demo": 0, "demo-evaluation": 1}  # of the soundbanks that the project generates itself
DEMO_BANKS = {"bank": one_of(DEMO_SEEDS)}
EVALUATION_SOUND_INDEX = f"{CORPUS}/evaluation_sounds.tsv"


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


def sound_index(wc):
    if not split_settings(wc).clips:
        return []
    return EVALUATION_SOUND_INDEX if wc.split == "evaluation" else SOUND_INDEX
