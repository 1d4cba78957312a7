"""Single files over HTTP: resumed, retried, and given their name only once their checksum is right."""

import hashlib
import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urljoin

import requests
from filelock import FileLock

from mrsed.corpora.desed.layout import PLACES, Layout
from mrsed.corpora.desed.settings import Sites
from mrsed.corpora.settings import Split
from mrsed.errors import InputError

Result = TypeVar("Result")

# Zenodo throttles clients that do not name themselves. A compressed reply could not be resumed.
HEADERS = {"User-Agent": f"mrsed/{version('mrsed')}", "Accept-Encoding": "identity"}
TIMEOUT_SECONDS = (20, 60)  # to connect, and between bytes
FIRST_TIMEOUTS_SECONDS = (4, 15)  # of the attempts that tell a slow network from none
ATTEMPTS = 8  # in a row that bring nothing new

log = logging.getLogger(__name__)


class Unreachable(InputError):
    """A site gives this machine nothing."""


def require_site(url: str, wanted: str) -> None:
    """Without a network, fail within seconds instead of retrying for minutes."""
    site = urljoin(url, "/")
    for seconds in FIRST_TIMEOUTS_SECONDS:
        try:
            requests.head(site, headers=HEADERS, timeout=seconds)
        except requests.ConnectionError as error:
            log.debug("%s: %s", site, error)
            continue
        except requests.Timeout:
            log.warning("%s is slow to answer", site)
        return
    raise Unreachable(
        f"cannot reach {site} to download DESED's {wanted}. Check the network, or name a copy of DESED "
        "that has it with `--config desed_root=DIR`. `make demo` needs no download."
    )


def _may_pass(error: requests.RequestException) -> bool:
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return True
    status = error.response.status_code
    return status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500


def _patiently(
    request: Callable[[], Result], url: str, sites: Sites, received: Callable[[], int] = int
) -> Result:
    """Retry a request, with longer and longer pauses.

    An attempt that has `received` more bytes than any before it starts the count of failures afresh.
    """
    failures, furthest = 0, received()
    while True:
        try:
            return request()
        except requests.RequestException as error:
            failures = 1 if received() > furthest else failures + 1
            furthest = max(furthest, received())
            if failures == ATTEMPTS or not _may_pass(error):
                raise InputError(
                    f"{url}: could not be downloaded ({error}). A rerun goes on from here."
                ) from error
            asked = "" if error.response is None else error.response.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdigit() else sites.retry_seconds * 2 ** (failures - 1)
            log.warning("%s: %s; trying again in %.0f s", url, error, pause)
            time.sleep(pause)


def get_json(url: str, sites: Sites) -> Any:
    def request() -> Any:
        response = requests.get(url, headers=HEADERS, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response.json()

    return _patiently(request, url, sites)


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _resume(url: str, partial: Path) -> None:
    offset = _size(partial)
    headers = HEADERS | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS, stream=True) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it is here
        response.raise_for_status()
        # A server that ignores Range sends the whole file.
        with partial.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            file.writelines(response.iter_content(1 << 14))  # a dropped connection loses its last block


def _matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def download(url: str, path: Path, checksum: str, sites: Sites) -> None:
    """Fetch a file whose `checksum` is given as ALGORITHM:HEX. The caller holds a lock on `path`."""
    if path.exists():
        if not _matches(path, checksum):
            raise InputError(f"{path}: is not the file that {url} gave; move it away and run again")
        return
    partial = path.with_name(f".{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    log.info("Downloading %s", url)
    for _ in range(2):
        _patiently(lambda: _resume(url, partial), url, sites, lambda: _size(partial))
        if _matches(partial, checksum):
            partial.rename(path)
            return
        partial.unlink()
    raise InputError(f"{url}: arrived twice with a wrong checksum (expected {checksum})")


def site_lock(layout: Layout, site: str) -> FileLock:
    """Return the lock that allows one connection to a site, among all the jobs that share a store."""
    return FileLock(layout.corpus.store / ".locks" / site)


def fetch_metadata(layout: Layout, name: str, sha256: str) -> Path:
    """Fetch a file from under metadata/ in the baseline's repository, and return its path."""
    sites, path = layout.corpus.sites, layout.stored_metadata(name)
    url = f"{sites.labels}/metadata/{name}"
    with site_lock(layout, "labels"):
        if not path.exists():
            require_site(url, f"metadata/{name}")
        download(url, path, f"sha256:{sha256}", sites)
    return path


def fetch_labels(layout: Layout, split: Split) -> Path:
    """Return the copy's label file, or else fetch the paper's."""
    if copied := layout.copied_labels(split):
        return copied
    if split == "validation" and layout.has_corrected_validation():
        log.info("Using the paper's validation labels. To use your copy's, set corrected_validation: true.")
    return fetch_metadata(layout, PLACES[split].labels, layout.corpus.label_sha256[split])
