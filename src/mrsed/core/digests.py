"""Fingerprints of values and of users' files, by their content."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from mrsed.core.files import read_json, write_json


def digest(value: object) -> str:
    """Of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def files_digest(root: Path, files: Iterable[Path], memo: Path) -> str:
    """Of the files' names under `root` and their bytes. `memo` spares rereading those that did not change."""
    known = read_json(memo) if memo.is_file() else {}
    current = {}
    for path in files:
        name, status = path.relative_to(root).as_posix(), path.stat()
        # Unlike mtime, ctime cannot be set back.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if name in known and known[name]["stamp"] == stamp:
            current[name] = known[name]
        else:
            with path.open("rb") as file:
                current[name] = {"stamp": stamp, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    if current != known:
        write_json(memo, current)
    return digest({name: entry["sha256"] for name, entry in current.items()})
