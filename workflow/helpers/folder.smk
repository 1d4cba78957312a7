# Paths and functions for rules/folder.smk.

from functools import cache

from mrsed.corpora.settings import About, CorpusSettings

FOLDER = corpora_of_kind("folder")
FOLDER_MIXED = f"{CORPUS}/{{split}}/mixed"


@cache
@plain_errors()
def folder_survey(corpus):
    from mrsed.corpora.folder.survey import survey_folder  # imports pandas

    return survey_folder(PLAN.corpora[corpus].of_survey())


def folder_settings(wc):
    return PLAN.corpora[wc.corpus].of_survey()


@plain_errors()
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
    return digest(
        [(sorted(each.classes), each.events) for each in folder_survey(wc.corpus).of_split(wc.split)]
    )


def folder_about(wc):
    return About(title=PLAN.corpora[wc.corpus].title, notes=folder_survey(wc.corpus).caveats())


def folder_audio(wc):
    return PLAN.corpora[wc.corpus].model_dump(include=set(CorpusSettings.model_fields))


def folder_scene_settings(wc):
    return PLAN.corpora[wc.corpus].of_scenes(wc.split, MADE_SOUNDBANK.format(corpus=wc.corpus))


def folder_mixed(filename):
    """As an input: that file of the split's scenes, if it has any."""
    return lambda wc: [f"{FOLDER_MIXED}/{filename}"] if folder_survey(wc.corpus).has_scenes(wc.split) else []
