"""A shard of YouTube clips. A clip is recorded as unavailable only while the site gives others."""

import logging
import time
from itertools import islice

from mrsed.core.audio import Samples, write_audio
from mrsed.core.progress import progress
from mrsed.corpora.desed.download import require_site, site_lock
from mrsed.corpora.desed.layout import Layout, clip_names
from mrsed.corpora.desed.missing import Missing, read_missing, write_missing
from mrsed.corpora.desed.pending import pending_clips
from mrsed.corpora.desed.youtube import SAMPLE_RATE, Refusal, VideoSite
from mrsed.corpora.settings import Split
from mrsed.errors import InputError

SUSPICIOUS_RUN = 20  # refusals in a row
WITNESSES = 5  # other clips to try, as any one may be gone too

log = logging.getLogger(__name__)


class _Shard:
    def __init__(self, layout: Layout, split: Split) -> None:
        self.layout, self.split = layout, split
        self.site = VideoSite(layout.corpus.sites, layout.corpus.store / "unfinished/video")
        self.refused: dict[str, Missing] = {}  # since the last success
        self.worth_waiting = False

    def _clip(self, name: str) -> Samples:
        """Sit out a throttle, unless the site has given nothing since the start or the last wait."""
        try:
            samples = self.site.clip(name)
        except Refusal as refusal:
            if refusal.cause != "throttled":
                raise
            if not self.worth_waiting:
                raise InputError(
                    f"DESED's {self.split} split: YouTube is throttling this machine ({refusal}). The clips "
                    "so far are kept and the rest stay pending: run again in an hour, or set sites.cookies."
                ) from refusal
            log.warning("YouTube is throttling; waiting %.0f s", self.site.sites.throttle_seconds)
            time.sleep(self.site.sites.throttle_seconds)
            self.worth_waiting = False
            return self._clip(name)
        self.worth_waiting = True
        if self.refused:
            path = self.layout.unavailable(self.split)
            write_missing(path, [*read_missing(path), *self.refused.values()])
            self.refused.clear()
        return samples

    def _check_site(self) -> None:
        """Ask for clips that are known to have existed: a blocked machine is told that all are gone."""
        at_hand, listed = self.layout.audio(self.split), clip_names(self.layout.labels(self.split))
        others = (
            name for name in sorted(listed, key=lambda name: name not in at_hand) if name not in self.refused
        )
        for name in islice(others, WITNESSES):
            try:
                self._clip(name)
            except Refusal:
                continue
            return
        raise InputError(
            f"DESED's {self.split} split: every download fails, so no clip was recorded as gone. The last "
            f"error: {[*self.refused.values()][-1].message}. Run again after `pip install -U yt-dlp "
            "yt-dlp-ejs`, or name a copy of DESED with `--config desed_root=DIR`."
        )

    def fetch(self, names: list[str]) -> None:
        for name in progress(names, "clips"):
            try:
                write_audio(
                    self.layout.stored_audio(self.split) / name, self._clip(name), SAMPLE_RATE, "PCM_16"
                )
            except Refusal as refusal:
                self.refused[name] = Missing(name, refusal.cause, str(refusal))
            if len(self.refused) >= SUSPICIOUS_RUN:
                self._check_site()
        if self.refused:
            self._check_site()


def fetch_videos(layout: Layout, split: Split, shard: int) -> None:
    require_site(layout.corpus.sites.videos, f"{split} audio")
    with site_lock(layout, "youtube"):
        # Another workflow may have fetched some while this one waited.
        _Shard(layout, split).fetch(pending_clips(layout, split, shard))
