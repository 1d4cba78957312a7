# The files of pretrained encoders, and which jobs need them.

from mrsed.corpora.synthesis.settings import locate
from mrsed.model.encoders.source import source_files


@plain_errors()
def encoder_source(wc):
    source = PLAN.encoders[wc.encoder]
    return str(locate(source)) if "$" in source else source


@plain_errors()
def encoder_content(wc):
    """Return a digest of the encoder's files. A name on Hugging Face has none, and is fetched only once."""
    files = source_files(encoder_source(wc))
    return content(files[0].parent, files) if files else ""


def embeddings_of_model(**fixed):
    """Return an input function that gives the model's caches of embeddings, if it has an encoder."""

    def paths(wc):
        encoder, resolution = PLAN.encoder_of(wc.experiment, wc.model), PLAN.model(wc.model).resolution
        return of_corpus(EMBEDDINGS, encoder=encoder, resolution=resolution, **fixed)(wc) if encoder else []

    return paths


def encoders_of_system(wc):
    names = {PLAN.encoder_of(wc.experiment, model) for model in PLAN.system(wc.system).members}
    return of_corpus(ENCODER, encoder=sorted(filter(None, names)))(wc)
