"""Fetches one clip from YouTube. The whole sound track is cut here, since a cut by the site starts early."""

import logging
import os
import re
import shutil
import time
from pathlib import Path
from typing import Literal

import numpy as np
import yt_dlp

from mrsed.core.audio import Samples, stream_audio
from mrsed.corpora.desed.layout import span_of
from mrsed.corpora.desed.settings import Sites
from mrsed.errors import InputError

SAMPLE_RATE = 44_100  # as DESED's own tools store clips
ATTEMPTS = 3

Cause = Literal["throttled", "failed", "restricted", "gone"]
# The first match counts: the site also says "Video unavailable" when it throttles, and of live videos.
_CAUSES: dict[Cause, str] = {
    "throttled": r"try again later|rate-limited|not a bot|captcha|HTTP Error 429|IP is likely being blocked",
    "failed": r"JavaScript runtime|PO Token|not available on this app"
    r"|content isn.t available|Playback on other websites",
    "restricted": r"in your country|confirm your age|age-restricted|members",
    "gone": r"video (is )?(unavailable|not available|private)|private video|no longer available|been removed"
    r"|terminated|copyright",
}

log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(" ".join(message.split()))
        self.cause = cause


def cause_of(message: str) -> Cause:
    return next(
        (cause for cause, text in _CAUSES.items() if re.search(text, message, re.IGNORECASE)), "failed"
    )


def cut(track: Path, start: float, end: float) -> Samples:
    """Return a span of the track. It is shorter if the track ends first, as some of DESED's clips are."""
    first, last = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
    pieces, position = [np.empty(0, np.float32)], 0
    for block in stream_audio(track, SAMPLE_RATE):
        pieces.append(block[max(first - position, 0) : last - position].copy())
        position += len(block)
        if position >= last:
            break
    return np.concatenate(pieces)


class _Quiet:
    """A logger for yt-dlp that shows each warning once. Its errors arrive as exceptions anyway."""

    def __init__(self) -> None:
        self.warned: set[str] = set()

    def warning(self, message: str) -> None:
        if (text := re.sub(r"^\[\w+\] [\w-]{11}: ", "", message)) not in self.warned:
            self.warned.add(text)
            log.warning("yt-dlp: %s", text)

    debug = error = staticmethod(log.debug)


class VideoSite:
    def __init__(self, sites: Sites, scratch: Path) -> None:
        self.sites = sites
        self.scratch = scratch
        self.last_request = -np.inf
        cookies = sites.cookie_file()
        self.downloader = yt_dlp.YoutubeDL(
            {
                "format": "bestaudio[protocol^=http]/bestaudio/best",
                "paths": {"home": str(scratch)},
                # PyAV goes by a file's content, so one suffix serves for every format.
                "outtmpl": "track.mkv",
                "fixup": "never",  # it would need ffmpeg
                "allowed_extractors": ["youtube", "generic"],
                "cookiefile": cookies and str(cookies),
                "retries": ATTEMPTS,
                "skip_unavailable_fragments": False,  # a gap would shift the labels
                "logger": _Quiet(),
                "color": "no_color",
            }
        )
        try:
            self.downloader.cookiejar  # noqa: B018, which reads the file
        except yt_dlp.DownloadError as error:
            raise InputError(f"{cookies}: is not a cookies.txt in Netscape's format") from error

    def close(self) -> None:
        """Save the cookies, since the site replaces them as it goes and then refuses the old ones."""
        if (cookies := self.downloader.params["cookiefile"]) and not os.access(cookies, os.W_OK):
            log.warning("%s is read-only, so the refreshed cookies are not saved", cookies)
            self.downloader.params["cookiefile"] = None
        self.downloader.close()

    def _attempt(self, video: str, start: float, end: float) -> Samples:
        time.sleep(max(0, self.last_request + self.sites.video_seconds - time.monotonic()))
        self.last_request = time.monotonic()
        # What a killed job left is another video's, and must not be resumed.
        shutil.rmtree(self.scratch, ignore_errors=True)
        try:
            self.downloader.extract_info(f"{self.sites.videos}/watch?v={video}")
            samples = cut(self.scratch / "track.mkv", start, end)
        except (yt_dlp.DownloadError, InputError) as error:
            raise Refusal(cause_of(str(error)), str(error)) from error
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
        if not samples.any():
            raise Refusal("gone", f"the video has no sound from {start:g} to {end:g} s")
        return samples

    def clip(self, name: str) -> Samples:
        try:
            span = span_of(name)
        except InputError as error:
            raise Refusal("gone", str(error)) from error
        for _ in range(ATTEMPTS - 1):
            try:
                return self._attempt(*span)
            except Refusal as refusal:
                if refusal.cause != "failed":
                    raise
        return self._attempt(*span)
