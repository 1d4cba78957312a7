"""Fetches a shard of YouTube clips. A clip is recorded as unavailable only while the site gives others."""

import logging
import math
import time
from contextlib import closing
from itertools import islice

from mrsed.core.audio import write_audio
from mrsed.core.progress import progress
from mrsed.corpora.desed.download import Unreachable, require_site, site_lock
from mrsed.corpora.desed.layout import Layout, Part
from mrsed.corpora.desed.records import YOUTUBE, Arrival, Missing, read_missing, record_arrival, write_missing
from mrsed.corpora.desed.stock import Stock
from mrsed.corpora.desed.youtube import SAMPLE_RATE, Refusal, VideoSite

SUSPICIOUS_RUN = 20  # refusals in a row
THROTTLED_RUN = 3  # since a single video can answer "try again later" for ever
WITNESSES = 5  # other clips to try, as any one may be gone too
FALSE_ALARM = 1e-6  # the chance that one look at the losses so far gives up on a split that would do

log = logging.getLogger(__name__)


class _Shard:
    def __init__(self, stock: Stock, site: VideoSite) -> None:
        self.stock, self.layout, self.part, self.site = stock, stock.layout, stock.part, site
        self.refused: dict[str, Missing] = {}  # since the last success
        self.fetched: list[str] = []
        self.lost: set[str] = set()  # recorded as gone or restricted
        self.worth_waiting = False

    def _site_works(self) -> None:
        """Record the refusals since the last success, which are now known to concern their own videos."""
        self.worth_waiting = True
        if self.refused:
            path = self.layout.unavailable(self.part)
            self.refused |= {name: self.refused[name]._replace(cause="failed") for name in self._throttled()}
            write_missing(path, (read_missing(path) | self.refused).values())
            self.lost |= {name for name, clip in self.refused.items() if clip.cause != "failed"}
            self.refused.clear()

    def _throttled(self) -> list[str]:
        return [name for name, clip in self.refused.items() if clip.cause == "throttled"]

    def _ask(self, name: str) -> None:
        try:
            samples = self.site.clip(name)
        except Refusal as refusal:
            self.refused[name] = Missing(name, refusal.cause, str(refusal))
            if len(self._throttled()) >= THROTTLED_RUN:
                self._sit_out(refusal)
            return
        record_arrival(self.layout.arrivals(self.part), Arrival(name, YOUTUBE))
        write_audio(self.layout.stored_audio(self.part) / name, samples, SAMPLE_RATE, "PCM_16")
        self.fetched.append(name)
        self._site_works()

    def _sit_out(self, throttle: Refusal) -> None:
        """Wait and ask again, unless the site has given nothing since the start or the last wait."""
        if not self.worth_waiting:
            raise Unreachable(
                f"DESED's {self.part} split: YouTube is throttling this machine ({throttle}). The clips "
                "so far are kept and the rest stay pending. Run again in an hour, set sites.cookies, or "
                "name a copy of AudioSet or DESED with `--config clip_sources=PATH`."
            ) from throttle
        log.warning("YouTube is throttling; waiting %.0f s", self.site.sites.throttle_seconds)
        time.sleep(self.site.sites.throttle_seconds)
        self.worth_waiting = False
        for clip in [self.refused.pop(name) for name in self._throttled()]:
            self._ask(clip.filename)

    def _check_site(self) -> None:
        """Ask for clips that are known to have existed: a blocked machine is told that all are gone."""
        known = dict.fromkeys([*reversed(self.fetched), *self.stock.origins, *self.stock.names])
        throttle = None
        for name in islice((name for name in known if name not in self.refused), WITNESSES):
            try:
                self.site.clip(name)
            except Refusal as refusal:
                throttle = refusal if refusal.cause == "throttled" else throttle
            else:
                return self._site_works()
        if not throttle:
            raise Unreachable(
                f"DESED's {self.part} split: every download fails, so no clip was recorded as gone. The last "
                f"error: {[*self.refused.values()][-1].message}. Run again after `pip install -U yt-dlp "
                "yt-dlp-ejs`, or name a copy of AudioSet or DESED with `--config clip_sources=PATH`."
            )
        self._sit_out(throttle)
        return self._check_site() if self.refused else None

    def _require_hope(self, most: int, pending: int) -> None:
        """Give up once the losses so far show that the split cannot reach its minimum.

        Clips come in the order of their random ids, so those so far are a fair sample of the rest.
        """
        if answers := len(self.fetched) + len(self.lost):
            # Hoeffding's bound on the share of all clips that are lost.
            share = len(self.lost) / answers - math.sqrt(-math.log(FALSE_ALARM) / (2 * answers))
            hoped = most - len(self.lost) - max(0, share) * max(0, pending - answers)
            if not self.stock.is_enough(hoped):
                raise self.stock.shortfall(hoped)

    def fetch(self, names: list[str], pending: int) -> None:
        """Ask for the `names`, which are a sample of the `pending` clips of the whole split."""
        most = self.stock.most()
        for name in progress(names, "clips"):
            self._ask(name)
            if len(self.refused) >= SUSPICIOUS_RUN:
                self._check_site()
            self._require_hope(most, pending)
        if self.refused:
            self._check_site()


def _fetch(stock: Stock, names: list[str], pending: int = 0) -> None:
    if names:
        sites = stock.corpus.sites
        require_site(sites.videos, f"{stock.part} audio")
        with closing(VideoSite(sites, stock.corpus.store / "unfinished/video")) as site:
            _Shard(stock, site).fetch(names, pending)


def fetch_videos(layout: Layout, part: Part, shard: int) -> None:
    """Ask for the shard's missing clips, and then once more for those that were set aside, now or earlier."""
    with site_lock(layout, "youtube"):
        stock = Stock(layout, part)  # another workflow may have fetched some while this one waited
        _fetch(stock, stock.unasked(shard), stock.to_fetch())
        stock = Stock(layout, part)
        try:
            _fetch(stock, stock.set_aside(shard))
        except Unreachable as error:
            log.warning("The clips that were set aside stay so. %s", error)
