# Paths and functions for rules/folder.smk.

from functools import cache

from mrsed.corpora.settings import About, CorpusSettings

FOLDER = corpora_of_kind("folder")
FOLDER_MIXED = f"{CORPUS}/{{split}}/mixed"
MADE_TEST_SOUNDBANK = f"{CORPUS}/evaluation_soundbank"


@cache
@plain_errors()
def folder_survey(corpus):
    from mrsed.corpora.folder.survey import survey_folder  # imports pandas

    return survey_folder(PLAN.corpora[corpus].of_survey())


def folder_settings(wc):
    return PLAN.corpora[wc.corpus].of_survey()


@plain_errors()
def folder_content(wc, share, recordings):
    """As a param: the recordings' audio, apart from their labels."""
    root = folder_survey(wc.corpus).root
    files = (root / recording.file for recording in recordings)
    places = [(each.file, each.part, each.side, each.fold) for each in recordings]
    return digest([places, files_digest(root, files, Path(f".snakemake/mrsed/{wc.corpus}.{share}.json"))])


def folder_sounds(wc, *splits):
    sounds = folder_survey(wc.corpus).ingredients(*splits)
    return digest(
        [folder_content(wc, f"{splits[0]}-sounds", sounds), [list(each.classes) for each in sounds]]
    )


def folder_label_digest(wc):
    survey = folder_survey(wc.corpus)
    classes = survey.classes
    return digest([each.label_rows(wc.split, classes) for each in survey.of_split(wc.split)])


def folder_about(wc):
    return About(title=PLAN.corpora[wc.corpus].title, notes=folder_survey(wc.corpus).caveats())


def folder_audio(wc):
    return PLAN.corpora[wc.corpus].model_dump(include=set(CorpusSettings.model_fields))


def folder_scene_settings(wc):
    soundbank = MADE_TEST_SOUNDBANK if wc.split == "evaluation" else MADE_SOUNDBANK
    return PLAN.corpora[wc.corpus].of_scenes(wc.split, soundbank.format(corpus=wc.corpus))


def folder_mixed(filename):
    """As an input: that file of the split's scenes, if it has any."""
    return lambda wc: [f"{FOLDER_MIXED}/{filename}"] if folder_survey(wc.corpus).has_scenes(wc.split) else []
