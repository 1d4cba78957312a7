"""DESED's archives on Zenodo. One is on disk at a time, and only its wanted members are kept."""

import logging
import re
import shutil
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal, NamedTuple

from mrsed.corpora.desed import archives
from mrsed.corpora.desed.download import download, fetch_labels, get_json, require_site, site_lock
from mrsed.corpora.desed.layout import Ingredient, Layout, Part
from mrsed.errors import InputError

log = logging.getLogger(__name__)

# A part of a path cannot begin with a dot, so no member lands outside its folder or is macOS's `._NAME`.
_PART = r"[^./][^/]*"


class Source(NamedTuple):
    record: int
    archives: str  # a glob
    members: str  # the end of a wanted member's path, as top folders vary; the group is its new name


SOURCES = {
    "evaluation": Source(4560759, "DESED_public_eval.tar.gz", rf"audio/eval/public/({_PART}\.wav)"),
    "jams": Source(3713328, "DESED_synth_dcase20_train_jams.tar.gz", rf"({_PART}\.jams)"),
    # The soundbank that was published with the JAMS. Record 4307908 has a later one of the same name.
    "foreground": Source(
        3713328, "DESED_synth_soundbank.tar.gz", rf"train/soundbank/foreground/({_PART}/{_PART}\.wav)"
    ),
    "background": Source(1247102, "DCASE2018-task5-dev.audio.*.zip", rf"audio/({_PART}\.wav)"),
}
SINS_INDEX = Source(1247102, "DCASE2018-task5-dev.meta.zip", r"(meta\.txt)")
REAL_STRONG_LIST = Source(6444477, "audioset_strong.tsv", "")


def extract(archive: Path, members: str, folder: Path, wanted: Callable[[str], bool] = bool) -> None:
    for name, opened in archives.members(archive):
        if (match := re.search(rf"(?:^|/){members}\Z", name)) and wanted(match[1]):
            path = folder / match[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            with opened() as file, path.open("wb") as copy:
                shutil.copyfileobj(file, copy)


def _checksums(layout: Layout, source: Source) -> dict[str, str]:
    """Return the checksums of a source's archives, by name.

    Zenodo has used two sets of field names, and has given MD5 with and without its prefix.
    """
    url = f"{layout.corpus.sites.zenodo}/api/records/{source.record}"
    listed = {
        file.get("key") or file["filename"]: "md5:" + file["checksum"].removeprefix("md5:")
        for file in get_json(url, layout.corpus.sites).get("files", [])
    }
    matching = {
        name: listed[name] for name in sorted(listed) if fnmatch(name, source.archives) and "/" not in name
    }
    if not matching:
        raise InputError(f"{url}: lists no {source.archives}")
    return matching


def _download(layout: Layout, source: Source, name: str, checksum: str, path: Path) -> None:
    sites = layout.corpus.sites
    download(f"{sites.zenodo}/records/{source.record}/files/{name}?download=1", path, checksum, sites)


def fetch_list(layout: Layout, part: Part) -> Path:
    """Return a part's label file, fetching it if need be."""
    if part != "real_strong":
        return fetch_labels(layout, part)
    fetch_labels(layout, "validation")  # its videos are left out of the real strong clips
    if not (path := layout.labels(part)).exists():
        with site_lock(layout, "zenodo"):
            require_site(layout.corpus.sites.zenodo, REAL_STRONG_LIST.archives)
            [(name, checksum)] = _checksums(layout, REAL_STRONG_LIST).items()
            _download(layout, REAL_STRONG_LIST, name, checksum, path)
    return path


def _unpack(
    layout: Layout, source: Source, work: Path, folder: Path, wanted: Callable[[str], bool] = bool
) -> None:
    """Download and unpack a source's archives. Each leaves a mark in `work`, so a rerun repeats none."""
    checksums = _checksums(layout, source)
    for number, (name, checksum) in enumerate(checksums.items(), 1):
        archive, done = work / name, work / f"{name}.done"
        if not done.exists():
            log.info("Archive %d of %d", number, len(checksums))
            _download(layout, source, name, checksum, archive)
            extract(archive, source.members, folder, wanted)
            done.touch()
        archive.unlink(missing_ok=True)
    if not folder.exists():
        raise InputError(
            f"Zenodo record {source.record}: {source.archives} holds nothing like {source.members}"
        )


def _unpack_sins(layout: Layout, work: Path, folder: Path) -> None:
    """Unpack DESED's backgrounds, which are the clips of the class `other` in SINS."""
    _unpack(layout, SINS_INDEX, work, work / "index")
    rows = (line.split("\t") for line in (work / "index/meta.txt").read_text().splitlines())
    names = {Path(row[0]).name for row in rows if row[1:2] == ["other"]}
    _unpack(layout, SOURCES["background"], work, folder, names.__contains__)
    if absent := names - {path.name for path in folder.iterdir()}:
        raise InputError(
            f"the SINS archives lack {len(absent)} of {len(names)} backgrounds, such as {min(absent)}"
        )


def fetch_archives(layout: Layout, part: Ingredient | Literal["evaluation"]) -> None:
    """Fetch a part into the store, where its folder appears whole or not at all."""
    folder = layout.stored_audio(part) if part == "evaluation" else layout.stored_ingredient(part)
    work = layout.corpus.store / "unfinished" / part
    with site_lock(layout, "zenodo"):
        if folder.exists():
            return
        require_site(layout.corpus.sites.zenodo, f"{part} files")
        if part == "background":
            _unpack_sins(layout, work, work / "files/sins")
        else:
            _unpack(layout, SOURCES[part], work, work / "files")
        folder.parent.mkdir(parents=True, exist_ok=True)
        (work / "files").rename(folder)
        shutil.rmtree(work)
