"""What is still to be downloaded, and what that will cost."""

from collections.abc import Iterable
from typing import NamedTuple

from mrsed.corpora.desed.layout import PLACES, Ingredient, Layout, clip_names, shard_count
from mrsed.corpora.settings import Split

GB = 1e9


class Cost(NamedTuple):
    downloaded: float = 0  # bytes
    stored: float = 0
    videos: int = 0
    seconds: float = 0  # that the video site's limit imposes


# docs/desed.md says which of these are known and which are estimates.
VIDEO = Cost(4e6, 882e3)
ARCHIVES = {
    "evaluation": Cost(0.89 * GB, 1.2 * GB),
    "jams": Cost(0.01 * GB, 0.05 * GB),
    "foreground": Cost(2.5 * GB, 2.5 * GB),
    "background": Cost(45.8 * GB, 2.6 * GB),
}


def pending_clips(layout: Layout, split: Split, shard: int) -> list[str]:
    """The shard's clips that are neither at hand nor known to be unavailable. Needs the split's list."""
    settled = {*layout.audio(split), *clip_names(layout.unavailable(split))}
    names = clip_names(layout.labels(split))[shard :: shard_count(layout.corpus, split)]
    return [name for name in names if name not in settled]


def clips_cost(layout: Layout, split: Split, shard: int) -> Cost:
    if layout.labels(split).is_file():
        count = len(pending_clips(layout, split, shard))
    else:
        count = len(
            range(shard, PLACES[split].clips - len(layout.audio(split)), shard_count(layout.corpus, split))
        )
    if split == "evaluation":
        return ARCHIVES[split] if count and not layout.stored_audio(split).exists() else Cost()
    if not layout.corpus.fetch_videos:
        return Cost()
    return Cost(
        count * VIDEO.downloaded, count * VIDEO.stored, count, count * layout.corpus.sites.video_seconds
    )


def ingredient_cost(layout: Layout, ingredient: Ingredient) -> Cost:
    return Cost() if layout.ingredient_files(ingredient) else ARCHIVES[ingredient]


def _size(count: float) -> str:
    return f"{count / GB:.1f} GB" if count >= GB else f"{count / 1e6:.0f} MB"


def announcement(costs: Iterable[Cost]) -> str:
    """Empty when nothing is pending."""
    total = Cost(*map(sum, zip(*costs, strict=True)))
    if not total.downloaded:
        return ""
    text = f"DESED: about {_size(total.downloaded)} will be downloaded and {_size(total.stored)} stored."
    if total.videos:
        text += f" YouTube clips: {total.videos:,}, which take {total.seconds / 3600:.1f} hours or more."
    return text
