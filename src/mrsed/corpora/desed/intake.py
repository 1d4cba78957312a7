"""Copies clips from the user's sources into the store, each after a check of its name and length."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from mrsed.core.audio import Samples, checked_duration, read_audio, read_header, write_audio
from mrsed.core.files import write_text
from mrsed.core.progress import progress
from mrsed.corpora.desed.archives import members, read_member
from mrsed.corpora.desed.download import Unreachable, site_lock
from mrsed.corpora.desed.layout import Layout, Part, span_of
from mrsed.corpora.desed.records import Arrival, record_arrival
from mrsed.corpora.desed.sources import Offer
from mrsed.corpora.desed.stock import Stock
from mrsed.corpora.desed.zenodo import fetch_list
from mrsed.errors import InputError

# A clip that ends with its video is up to a second short: about 100 of DESED's validation clips are.
SHORTFALL_SECONDS = 1.1
EXCESS_SECONDS = 0.25  # an encoder's padding
LARGEST_BYTES = 64 << 20  # of a file that is worth decoding

log = logging.getLogger(__name__)


def _checked_clip(offer: Offer, path: Path) -> tuple[Samples, int]:
    """Return the samples and their rate, which is the file's own, if the file has the clip's length."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError("it is far too large for a clip")
    _, start, end = span_of(offer.clip)
    if not -SHORTFALL_SECONDS <= (seconds := checked_duration(path)) - (end - start) <= EXCESS_SECONDS:
        raise InputError(f"it lasts {seconds:.2f} s, but the clip lasts {end - start:g} s")
    rate = read_header(path).sample_rate
    return read_audio(path, rate), rate


def _unpacked(file: Path, offers: list[Offer], scratch: Path) -> Iterator[tuple[Offer, Path]]:
    """Yield each offer of one file, with a path that holds its sound until the next is asked for."""
    by_member: dict[str, list[Offer]] = {}
    for offer in offers:
        by_member.setdefault(offer.member, []).append(offer)
    yield from ((offer, file) for offer in by_member.pop("", []))
    for member in members(file) if by_member else ():
        if wanted := by_member.pop(member.name, None):
            path = scratch / f"clip{Path(member.name).suffix}"
            path.write_bytes(read_member(file, member, LARGEST_BYTES + 1))
            yield from ((offer, path) for offer in wanted)
        if not by_member:
            return


def _take_offers(layout: Layout, part: Part, offers: list[Offer]) -> None:
    """Take the first offer of each clip that passes. Any that fails before it is named and recorded."""
    taken: set[str] = set()

    def refuse(offer: Offer, fault: str) -> None:
        log.warning("Not taking %s as %s: %s", offer, offer.clip, fault)
        record_arrival(layout.arrivals(part), Arrival(offer.clip, str(offer), fault))

    by_file = [(file, list(same)) for file, same in groupby(offers, lambda offer: offer.file)]
    with TemporaryDirectory(prefix="mrsed-") as scratch:
        for file, same in progress(by_file, "files"):
            wanted = []
            for offer in (offer for offer in same if offer.clip not in taken):
                if fault := offer.misnamed():
                    refuse(offer, fault)
                else:
                    wanted.append(offer)
            for offer, path in _unpacked(Path(file), wanted, Path(scratch)):
                if offer.clip in taken:
                    continue
                try:
                    samples, rate = _checked_clip(offer, path)
                except InputError as error:
                    refuse(offer, str(error).removeprefix(f"{path}: "))
                    continue
                record_arrival(layout.arrivals(part), Arrival(offer.clip, str(offer.source)))
                write_audio(layout.stored_audio(part) / offer.clip, samples, rate, "PCM_16")
                taken.add(offer.clip)
    log.info("Took %s %s clips from clip_sources", f"{len(taken):,}", part)


def take_from_sources(layout: Layout, part: Part, intake_key: str) -> None:
    """The split's first job takes all that is offered, so that no archive is read once for each shard."""
    for other in layout.video_parts:
        with suppress(Unreachable):  # with every list at hand, a source is surveyed only once
            fetch_list(layout, other)
    with site_lock(layout, "sources"):
        if offers := Stock(layout, part).offers:
            write_text(layout.intake_key(part), intake_key)
            _take_offers(layout, part, offers)
