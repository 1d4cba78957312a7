"""What a part of DESED has at one moment, what is still to be fetched for it, and what that will cost."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mrsed.core.digests import digest
from mrsed.corpora.desed.layout import PLACES, Ingredient, Layout, Part, shard_count
from mrsed.corpora.desed.records import YOUTUBE, read_arrivals, read_missing
from mrsed.corpora.desed.sources import Offer, offers_of
from mrsed.errors import InputError

GB = 1e9
COPY, STORE = "your copy", "the store"


class Cost(NamedTuple):
    downloaded: float = 0  # bytes
    stored: float = 0
    videos: int = 0
    seconds: float = 0  # the least time that the video site's rate limit allows


# docs/desed.md says which of these are known and which are estimates.
VIDEO = Cost(4e6, 882e3)
ARCHIVES = {
    "evaluation": Cost(0.89 * GB, 1.2 * GB),
    "jams": Cost(0.01 * GB, 0.05 * GB),
    "foreground": Cost(2.5 * GB, 2.5 * GB),
    "background": Cost(45.8 * GB, 2.6 * GB),
}


def _saved(key: Path) -> str:
    return key.read_text() if key.exists() else ""


class Stock:
    def __init__(self, layout: Layout, part: Part) -> None:
        self.layout, self.corpus, self.part = layout, layout.corpus, part
        self.names = layout.names(part)  # none until the list is downloaded
        self.expected = len(self.names) or PLACES[part].clips
        stored = layout.stored_clips(part)  # read before the record, since a job writes the record first
        arrivals = read_arrivals(layout.arrivals(part))
        self.rejections = [each for each in arrivals if each.fault]
        recorded = {each.filename: each.origin for each in arrivals if not each.fault}
        self.added = sorted(stored.keys() - recorded.keys())  # by hand
        origins = {name: recorded.get(name, STORE) for name in stored}
        origins |= dict.fromkeys(layout.usable_copy(part), COPY)
        self.origins = {name: origins[name] for name in self.names or origins if name in origins}
        refused = read_missing(layout.unavailable(part))
        self.refused = {name: refused[name] for name in self.names if name in refused and name not in origins}

    @cached_property
    def offers(self) -> list[Offer]:
        """List the files of the clip sources that may be a missing clip, and were not tried before."""
        if self.part not in self.layout.video_parts:
            return []
        lacking, tried = set(self.names) - self.origins.keys(), {each[:2] for each in self.rejections}
        found = (offer for source in self.corpus.clip_sources for offer in offers_of(self.layout, source))
        return [offer for offer in found if offer.clip in lacking and (offer.clip, str(offer)) not in tried]

    @cached_property
    def offered(self) -> dict[str, Offer]:
        """Return, for each clip, the first offer whose name does not rule it out."""
        return {offer.clip: offer for offer in reversed(self.offers) if not offer.misnamed()}

    def intake_key(self) -> str:
        """Return a key that changes when the sources offer a missing clip.

        It stays the same when the clip is taken or a source is dropped, because the job that takes the offers
        first saves the key that it was planned with.
        """
        key = _saved(self.layout.intake_key(self.part))
        return digest([key, sorted(map(str, self.offered.values()))]) if self.offered else key

    def asking_key(self) -> str:
        """Return a key that follows `fetch_videos` and `min_coverage` only while there are clips to ask for.

        Once there are none, it is the key that the last download was planned with, which that job saved.
        """
        if self.part != "evaluation" and self.to_fetch():
            return digest([self.corpus.fetch_videos, self.corpus.min_coverage])
        return _saved(self.layout.asking_key(self.part))

    def found(self) -> Counter[str]:
        """Count the clips from each origin, offers included."""
        return Counter([*self.origins.values(), *(str(offer.source) for offer in self.offered.values())])

    def is_enough(self, clips: float) -> bool:
        return clips / self.expected >= self.corpus.min_coverage

    @cached_property
    def has_enough_of_its_own(self) -> bool:
        """Clips from YouTube do not count, so that an interrupted download goes on to the end."""
        found = self.found()
        return self.is_enough(found.total() - found[YOUTUBE])

    @property
    def asks_site(self) -> bool:
        if self.part == "evaluation":  # which is one archive
            return len(self.origins) < self.expected and not self.layout.stored_audio(self.part).exists()
        wish = self.corpus.fetch_videos
        return not self.has_enough_of_its_own if wish == "if_needed" else wish

    def _lacking(self, shard: int) -> list[str]:
        names = self.names[shard :: shard_count(self.corpus, self.part)]
        return [name for name in names if name not in self.origins and name not in self.offered]

    def unasked(self, shard: int) -> list[str]:
        return [name for name in self._lacking(shard) if name not in self.refused]

    def set_aside(self, shard: int) -> list[str]:
        """List the clips that failed for a reason that may pass."""
        failed = {name for name, clip in self.refused.items() if clip.cause == "failed"}
        return [name for name in self._lacking(shard) if name in failed]

    def to_fetch(self) -> int:
        refused = len(self.refused.keys() - self.offered.keys())
        return max(0, self.expected - self.found().total() - refused) if self.asks_site else 0

    def most(self) -> int:
        """Count the clips that the part would have if every request succeeded."""
        again = sum(
            clip.cause == "failed" and name not in self.offered for name, clip in self.refused.items()
        )
        return self.found().total() + self.to_fetch() + again * self.asks_site

    def shortfall(self, most: float) -> InputError:
        ask = (
            f"delete {self.layout.unavailable(self.part)} and this split's results to ask YouTube again"
            if self.asks_site
            else "set fetch_videos: true"
        )
        return InputError(
            f"DESED's {self.part} split cannot reach its minimum of {self.corpus.min_coverage:.0%}: it would "
            f"have at most {most:,.0f} of {self.expected:,} clips. Name a folder or an archive that has "
            f"more with `--config clip_sources=PATH`, lower min_coverage, or {ask}."
        )

    def require_hope(self) -> None:
        if self.names and self.part != "evaluation" and not self.is_enough(self.most()):
            raise self.shortfall(self.most())

    def cost(self) -> Cost:
        if self.part == "evaluation":
            return ARCHIVES[self.part] if self.asks_site else Cost()
        count = self.to_fetch()
        stored = (count + len(self.offered)) * VIDEO.stored
        return Cost(count * VIDEO.downloaded, stored, count, count * self.corpus.sites.video_seconds)


def ingredient_cost(layout: Layout, ingredient: Ingredient) -> Cost:
    return Cost() if layout.ingredient_files(ingredient) else ARCHIVES[ingredient]


def size(count: float) -> str:
    return f"{count / GB:.1f} GB" if count >= GB else f"{count / 1e6:.0f} MB"


def announcement(costs: Iterable[Cost]) -> str:
    total = Cost(*map(sum, zip(*costs, strict=True)))
    if not total.downloaded:
        stored = f" About {size(total.stored)} will be stored." if total.stored else ""
        return f"Nothing is left to download.{stored}"
    text = f"About {size(total.downloaded)} will be downloaded and {size(total.stored)} stored."
    if total.videos:
        text += f" YouTube clips: {total.videos:,}, which take {total.seconds / 3600:.1f} hours or more."
    return text
