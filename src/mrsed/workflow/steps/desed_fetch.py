"""Download the clips of one shard of a real split that neither the user's copy nor the store has."""

import logging

from mrsed.corpora.desed.download import Unreachable, fetch_labels
from mrsed.corpora.desed.layout import Layout, clip_names
from mrsed.corpora.desed.pending import announcement, clips_cost
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.desed.zenodo import fetch_archives
from mrsed.corpora.settings import Split
from mrsed.workflow.steps.run import run

log = logging.getLogger("mrsed")


def main(settings: DesedCorpus, split: Split, shard: int) -> None:
    layout = Layout(settings)
    names = clip_names(fetch_labels(layout, split))
    if not (pending := announcement([clips_cost(layout, split, shard)])):
        return
    log.info(pending)
    try:
        if split == "evaluation":
            fetch_archives(layout, split)
        else:
            from mrsed.corpora.desed.videos import fetch_videos  # slow to import, and often not needed

            fetch_videos(layout, split, shard)
    except Unreachable:
        # Nearly every copy lacks some clips, and many clusters have no network.
        if len(layout.copied_audio(split).keys() & names) / len(names) < settings.min_coverage:
            raise
        log.warning("The site cannot be reached; going on with the %s clips of your copy.", split)


if __name__ == "__main__":
    run(main)
