"""DESED becomes a corpus."""

import logging
from collections import Counter
from pathlib import Path

from mrsed.core.audio import checked_duration, write_audio
from mrsed.core.events import Labels, label_table, write_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.progress import progress
from mrsed.corpora.desed.download import Unreachable, fetch_labels, fetch_metadata
from mrsed.corpora.desed.layout import CLASS_NAMES, SOUNDS, Ingredient, Layout, clip_names, visible
from mrsed.corpora.desed.missing import Missing, read_missing, write_missing
from mrsed.corpora.desed.pending import announcement, clips_cost, ingredient_cost
from mrsed.corpora.desed.settings import DesedCorpus, Drawn
from mrsed.corpora.desed.zenodo import fetch_archives
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis import scene_labels
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, SplitSettings
from mrsed.corpora.synthesis.soundbank import checked_sounds, read_index, write_index
from mrsed.errors import InputError
from mrsed.labels.reader import read_user_labels

NAME = "event_occurences/event_occurences_train.json"

log = logging.getLogger(__name__)


def desed_fetch(settings: DesedCorpus, split: Split, shard: int) -> None:
    """Download the clips of one shard of a real split that neither the user's copy nor the store has."""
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


def desed_ingredient(settings: DesedCorpus, ingredient: Ingredient) -> None:
    """Download the JAMS, foregrounds or backgrounds of DESED's synthetic set, unless they are at hand."""
    layout = Layout(settings)
    if pending := announcement([ingredient_cost(layout, ingredient)]):
        log.info(pending)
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
    write_json(occurrences, read_json(fetch_metadata(Layout(settings), NAME, sha256)))


def desed_soundbank(settings: DesedCorpus, soundbank: Path, index: Path) -> None:
    """Gathers DESED's isolated sounds and backgrounds into one checked soundbank."""
    # Links, as the sounds may lie partly in the user's copy and partly in the store.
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


def desed_labels(settings: DesedCorpus, split: Split, labels: Path, drawn: Path | None = None) -> None:
    """Write the labels of every clip that a split of DESED should have. No audio is needed."""
    layout = Layout(settings)
    if split == "strong" and not layout.copied_labels(split):
        source = drawn or layout.ingredient_folders("jams")[0]
        table = _synthetic_labels(source)
    else:
        source = fetch_labels(layout, split)
        table = read_user_labels(source)
    if unknown := set(table["event_label"]) - {*CLASS_NAMES, ""}:
        raise InputError(
            f"{source}: {min(unknown)!r} is not one of DESED's classes, {', '.join(CLASS_NAMES)}"
        )
    write_labels(labels, table)


def desed_clips(settings: DesedCorpus, split: Split, clips: Path, rendered: Path | None = None) -> None:
    """Check the audio of a split of DESED, list the usable clips, and say why each other one is missing."""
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
