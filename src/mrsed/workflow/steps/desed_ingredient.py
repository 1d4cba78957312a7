"""Download the JAMS, foregrounds or backgrounds of DESED's synthetic set, unless they are at hand."""

import logging

from mrsed.corpora.desed.layout import Ingredient, Layout
from mrsed.corpora.desed.pending import announcement, ingredient_cost
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.desed.zenodo import fetch_archives
from mrsed.workflow.steps.run import run

log = logging.getLogger("mrsed")


def main(settings: DesedCorpus, ingredient: Ingredient) -> None:
    layout = Layout(settings)
    if pending := announcement([ingredient_cost(layout, ingredient)]):
        log.info(pending)
        fetch_archives(layout, ingredient)


if __name__ == "__main__":
    run(main)
