"""Check the audio of a split of DESED, list the usable clips, and say why each other one is missing."""

import logging
from collections import Counter
from pathlib import Path

from mrsed.core.audio import checked_duration
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.progress import progress
from mrsed.corpora.desed.layout import Layout, clip_names, visible
from mrsed.corpora.desed.missing import Missing, read_missing, write_missing
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.settings import Split
from mrsed.errors import InputError
from mrsed.workflow.steps.run import run

log = logging.getLogger("mrsed")


def main(settings: DesedCorpus, split: Split, clips: Path, rendered: Path | None = None) -> None:
    layout = Layout(settings)
    audio = {path.name: path for path in visible(rendered, "*.wav")} if rendered else layout.audio(split)
    names = list(audio) if rendered else clip_names(layout.labels(split))
    if not names:
        raise InputError(
            f"{layout.labels(split)}: is missing or names no clip. To fetch it, delete {clips.parent}."
        )
    unavailable = layout.unavailable(split)
    refused = {clip.filename: clip for clip in read_missing(unavailable)}

    usable, missing = [], []
    for name in progress(names, "clips"):
        if name not in audio:
            missing.append(refused.get(name, Missing(name, "absent")))
            continue
        try:
            usable.append((name, audio[name], checked_duration(audio[name])))
        except InputError as error:
            log.warning("Left out %s", error)
            missing.append(Missing(name, "damaged", str(error)))

    # Not a declared output: Snakemake would delete it when it is needed most.
    listing = clips.with_name("missing.tsv")
    write_missing(listing, missing)
    causes = ", ".join(
        f"{count:,} {cause}" for cause, count in Counter(clip.cause for clip in missing).items()
    )
    coverage = f"DESED's {split} split has {len(usable):,} of {len(names):,} clips ({causes}: see {listing})"
    if len(usable) / len(names) < settings.min_coverage:
        raise InputError(
            f"{coverage}. That is under the minimum of {settings.min_coverage:.0%}. Name a copy that has "
            f"more with `--config desed_root=DIR`, lower min_coverage, or delete {clips.parent} and "
            f"{unavailable} to ask the site again."
        )
    if missing:
        log.warning(coverage)
    write_clips(clips, clip_table(usable))


if __name__ == "__main__":
    run(main)
