# Functions for rules/listed.smk.

from functools import cache

from mrsed.corpora.settings import About

LISTED = {"corpus": one_of(name for name, corpus in PLAN.corpora.items() if hasattr(corpus, "listings"))}
# The rules track what the settings lead to.
LISTED_SETTINGS = Untracked(lambda wc: PLAN.corpora[wc.corpus])


@cache
@plain_errors()
def listings_and_classes(corpus):
    from mrsed.corpora.listed import checked_listings  # imports pandas

    return checked_listings(PLAN.corpora[corpus])


def listing(wc):
    return listings_and_classes(wc.corpus)[0][wc.split]


@plain_errors()
def listed_audio(wc):
    recordings = listing(wc).recordings
    hashes = file_hashes(recordings, STATE / f"{wc.corpus}.{wc.split}.json")
    return digest([{name: str(path) for name, path in recordings.items()}, hashes])
