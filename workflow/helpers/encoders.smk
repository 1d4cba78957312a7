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


def encoder_of(wc, model):
    """Return the name of the model's encoder, or None."""
    is_trained = PLAN.model(model).resolution
    return is_trained and PLAN.training(wc.experiment, model, run=1, replica=1).recipe.encoder


def embeddings_of_model(**fixed):
    """Return an input function that gives the model's caches of embeddings, if it has an encoder."""

    def paths(wc):
        names = {"encoder": encoder_of(wc, wc.model), "resolution": PLAN.model(wc.model).resolution}
        return of_corpus(EMBEDDINGS, **names, **fixed)(wc) if names["encoder"] else []

    return paths


def encoders_of_system(wc):
    names = {encoder_of(wc, model) for model in PLAN.system(wc.system).members}
    return of_corpus(ENCODER, encoder=sorted(filter(None, names)))(wc)
