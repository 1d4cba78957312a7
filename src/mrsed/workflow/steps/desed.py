"""The steps that make a corpus of DESED."""

import logging
from collections import Counter
from pathlib import Path

import pandas as pd

from mrsed.core.audio import checked_duration, write_audio
from mrsed.core.events import Labels, label_table, write_labels
from mrsed.core.files import read_json, write_json, write_text
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.progress import progress
from mrsed.corpora.desed.download import Unreachable, fetch_metadata
from mrsed.corpora.desed.intake import take_from_sources
from mrsed.corpora.desed.layout import CLASS_NAMES, SOUNDS, Ingredient, Layout, Part, visible
from mrsed.corpora.desed.records import Missing, read_arrivals, read_missing, write_missing
from mrsed.corpora.desed.settings import DesedCorpus, Drawn
from mrsed.corpora.desed.stock import Stock, announcement, ingredient_cost
from mrsed.corpora.desed.zenodo import fetch_archives, fetch_list
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis import scene_labels
from mrsed.corpora.synthesis.scene import read_scene
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, SplitSettings
from mrsed.corpora.synthesis.soundbank import checked_sounds, read_index, write_index
from mrsed.errors import InputError, some
from mrsed.labels.reader import read_user_labels

_OCCURRENCES = "event_occurences/event_occurences_train.json"

log = logging.getLogger(__name__)


def desed_fetch(
    settings: DesedCorpus, split: Part, shard: int, intake_key: str = "", asking_key: str = ""
) -> None:
    """Get one shard of the clips that the copy and the store lack: from the clip sources, then the site."""
    layout = Layout(settings)
    fetch_list(layout, split)
    if asking_key:
        write_text(layout.asking_key(split), asking_key)
    if settings.clip_sources and split != "evaluation":
        take_from_sources(layout, split, intake_key)
    stock = Stock(layout, split)
    stock.require_hope()
    if not stock.asks_site:
        return
    try:
        if split == "evaluation":
            log.info(announcement([stock.cost()]))
            fetch_archives(layout, split)
        elif stock.unasked(shard) or stock.set_aside(shard):
            from mrsed.corpora.desed.videos import fetch_videos  # slow to import, and often not needed

            log.info("For the whole %s split: %s", split, announcement([stock.cost()]))
            fetch_videos(layout, split, shard)
    except Unreachable as error:
        # Nearly every copy lacks some clips, and many clusters have no network or are refused by YouTube.
        if not stock.has_enough_of_its_own:
            raise
        log.warning(
            "The site gives nothing, so the run is going on with the %s clips at hand. %s", split, error
        )


def _require_foregrounds(layout: Layout) -> None:
    folders = layout.ingredient_folders("foreground")
    scenes = map(read_scene, layout.ingredient_files("jams"))
    needed = {scene.source_of(each) for scene in scenes for each in scene.events if each.role == "foreground"}
    if absent := [
        str(path) for path in sorted(needed) if not any((each.parent / path).is_file() for each in folders)
    ]:
        raise InputError(
            f"{folders[0]}: lacks {len(absent):,} of the sounds that the JAMS need: {some(absent)}. "
            "Add them, or move this soundbank away to have the one of Zenodo's record 3713328 fetched."
        )


def desed_ingredient(settings: DesedCorpus, ingredient: Ingredient) -> None:
    """Download the JAMS, foregrounds or backgrounds of DESED's synthetic set, unless they are at hand."""
    layout = Layout(settings)
    if (cost := ingredient_cost(layout, ingredient)).downloaded:
        if ingredient == "background" and layout.renders_synthetic():
            _require_foregrounds(layout)  # before a download of 46 GB that could not be used
        log.info(announcement([cost]))
        fetch_archives(layout, ingredient)


def desed_render(settings: DesedCorpus, folder: Path) -> None:
    """Render the JAMS of DESED's synthetic set."""
    from mrsed.corpora.synthesis.render import Renderer  # slow to import

    layout = Layout(settings)
    soundbanks = [sounds.parent for role in SOUNDS for sounds in layout.ingredient_folders(role)]
    renderer = Renderer(soundbanks, settings.sample_rate)
    for jams in progress(layout.ingredient_files("jams"), "soundscapes"):
        write_audio(folder / f"{jams.stem}.wav", renderer.render(jams), settings.sample_rate, "PCM_24")


def desed_occurrences(settings: DesedCorpus, sha256: str, occurrences: Path) -> None:
    """Provide DESED's table of which classes occur together, from which new scenes are drawn."""
    write_json(occurrences, read_json(fetch_metadata(Layout(settings), _OCCURRENCES, sha256)))


def desed_soundbank(settings: DesedCorpus, soundbank: Path, index: Path) -> None:
    """Gather DESED's isolated sounds and backgrounds into one checked soundbank."""
    # The soundbank is made of links, as the sounds may lie partly in the user's copy and partly in the store.
    for role in SOUNDS:
        for sound in Layout(settings).ingredient_files(role):
            link = soundbank / role / sound.parent.name / sound.name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(sound.resolve())
    write_index(index, checked_sounds(soundbank))


def desed_draw(
    settings: DesedCorpus,
    drawn: Drawn,
    soundbank: Path,
    index: Path,
    occurrences: str,
    folder: Path,
    threads: int,
) -> None:
    """Draw and render a new synthetic set from DESED's soundbank, by DESED's recipe."""
    from mrsed.corpora.synthesis.clips import make_clips  # Scaper takes a second to import

    folder.mkdir(parents=True, exist_ok=True)
    split = SplitSettings(
        split="strong",
        soundbank=str(soundbank),
        sample_rate=settings.sample_rate,
        scenes=CooccurrenceScenes(kind="cooccurrence", occurrences=occurrences),
        **drawn.model_dump(),
    )
    clips = make_clips(split, read_index(index), folder, threads)
    for _ in zip(progress(range(drawn.clips), "soundscapes"), clips, strict=True):
        pass


def _synthetic_labels(folder: Path) -> Labels:
    rows: list[tuple[str, float | None, float | None, str]] = []
    for jams in visible(folder, "*.jams"):
        name = f"{jams.stem}.wav"
        rows += [(name, *event) for event in scene_labels.desed_labels(jams)] or [(name, None, None, "")]
    return label_table(rows)


def _labels(layout: Layout, part: Part, drawn: Path | None) -> Labels:
    if part == "strong" and not layout.copied_labels(part):
        source = drawn or layout.ingredient_folders("jams")[0]
        table = _synthetic_labels(source)
    else:
        source = fetch_list(layout, part)
        table = read_user_labels(source)
    if unknown := set(table["event_label"]) - {*CLASS_NAMES, ""}:
        raise InputError(
            f"{source}: {min(unknown)!r} is not one of DESED's classes, {', '.join(CLASS_NAMES)}"
        )
    return table[table["filename"].isin(layout.names(part))] if part == "real_strong" else table


def desed_labels(settings: DesedCorpus, split: Split, labels: Path, drawn: Path | None = None) -> None:
    """Write the labels of every clip that a split of DESED should have. No audio is needed."""
    layout = Layout(settings)
    write_labels(labels, pd.concat([_labels(layout, part, drawn) for part in layout.parts(split)]))


def _checked_clips(
    layout: Layout, part: Part, folder: Path, rendered: Path | None
) -> list[tuple[str, Path, float]]:
    """Return a part's usable clips, and list the missing ones in `folder`, its own under results/."""
    audio = {path.name: path for path in visible(rendered, "*.wav")} if rendered else layout.audio(part)
    names = list(audio) if rendered else layout.names(part)
    if not names:
        raise InputError(f"{layout.labels(part)}: is missing or names no clip. To fetch it, delete {folder}.")
    unavailable, minimum = layout.unavailable(part), layout.corpus.min_coverage
    refused = read_missing(unavailable) | {
        each.filename: Missing(each.filename, "rejected", f"{each.origin}: {each.fault}")
        for each in read_arrivals(layout.arrivals(part))
        if each.fault
    }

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

    # This is not a declared output, or Snakemake would delete it when the job fails and it is needed most.
    listing = folder / "missing.tsv"
    write_missing(listing, missing)
    causes = ", ".join(
        f"{count:,} {cause}" for cause, count in Counter(clip.cause for clip in missing).items()
    )
    coverage = f"DESED's {part} split has {len(usable):,} of {len(names):,} clips ({causes}: see {listing})"
    if len(usable) / len(names) < minimum:
        raise InputError(
            f"{coverage}. That is under the minimum of {minimum:.0%}. Name a folder or an archive that has "
            f"more with `--config clip_sources=PATH`, or lower min_coverage. To ask the site again, delete "
            f"{folder}, {unavailable} and any damaged file."
        )
    if missing:
        log.warning(coverage)
    return usable


def desed_clips(settings: DesedCorpus, split: Split, clips: Path, rendered: Path | None = None) -> None:
    """Check the audio of a split of DESED, list the usable clips, and say why each other one is missing."""
    layout = Layout(settings)
    usable = _checked_clips(layout, split, clips.parent, rendered)
    for part in layout.parts(split)[1:]:
        usable += _checked_clips(layout, part, clips.parent.parent / part, None)
    write_clips(clips, clip_table(usable))
