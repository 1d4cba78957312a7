"""Check the audio of a split of DESED, list the usable clips, and say why each other one is missing."""

import logging
from pathlib import Path

import pandas as pd

from mrsed.audio import checked_duration
from mrsed.corpora.desed.layout import Layout, clip_names, visible
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.settings import Split
from mrsed.errors import InputError
from mrsed.manifest import clip_table, write_clips
from mrsed.progress import progress
from mrsed.steps.run import run
from mrsed.tsv import read_tsv, write_tsv

COLUMNS = ["filename", "cause", "message"]

log = logging.getLogger("mrsed")


def main(settings: DesedCorpus, split: Split, clips: Path, rendered: Path | None = None) -> None:
    layout = Layout(settings)
    audio = {path.name: path for path in visible(rendered, "*.wav")} if rendered else layout.audio(split)
    names = list(audio) if rendered else clip_names(layout.labels(split))
    if not names:
        raise InputError(f"{layout.labels(split)}: names no clip")
    unavailable = layout.unavailable(split)
    refused = (
        {row[0]: list(row) for row in read_tsv(unavailable, COLUMNS).to_numpy()}
        if unavailable.exists()
        else {}
    )

    usable, missing = [], []
    for name in progress(names, "clips"):
        if name not in audio:
            missing.append(refused.get(name, [name, "absent", ""]))
            continue
        try:
            usable.append((name, audio[name], checked_duration(audio[name])))
        except InputError as error:
            log.warning("Left out %s", error)
            missing.append([name, "damaged", str(error)])

    # Not a declared output: Snakemake would delete it when it is needed most.
    listing = clips.with_name("missing.tsv")
    write_tsv(listing, pd.DataFrame(missing, columns=COLUMNS))
    coverage = f"DESED's {split} split has {len(usable):,} of {len(names):,} clips; {listing} lists the rest"
    if len(usable) / len(names) < settings.min_coverage:
        raise InputError(
            f"{coverage}. That is under the minimum of {settings.min_coverage:.0%}. Name a copy that has more with "
            f"`--config desed_root=DIR`, lower min_coverage, or delete {clips.parent} and {unavailable} "
            "to ask the site again."
        )
    if missing:
        log.warning(coverage)
    write_clips(clips, clip_table(usable))


if __name__ == "__main__":
    run(main)
