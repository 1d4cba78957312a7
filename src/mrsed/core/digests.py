"""Fingerprints of values and of users' files, by their content."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from mrsed.core.files import read_json, write_json


def digest(value: object) -> str:
    """Return a short hash of any value that JSON can hold. The order of its keys does not matter."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_hashes(files: Mapping[str, Path], memo: Path) -> dict[str, str]:
    """Return the SHA-256 of each file, by name. The file `memo` spares rereading unchanged ones."""
    known = read_json(memo) if memo.is_file() else {}
    current = {}
    for name, path in files.items():
        status = path.stat()
        # Unlike mtime, ctime cannot be set back.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if name in known and known[name]["stamp"] == stamp:
            current[name] = known[name]
        else:
            current[name] = {"stamp": stamp, "sha256": file_hash(path)}
    if current != known:
        write_json(memo, current)
    return {name: entry["sha256"] for name, entry in current.items()}


def files_digest(root: Path, files: Iterable[Path], memo: Path) -> str:
    """Return one digest of the files' bytes and of their names under `root`."""
    return digest(file_hashes({path.relative_to(root).as_posix(): path for path in files}, memo))
