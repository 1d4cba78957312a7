"""The folder in which `mrsed train` runs the workflow. It is deleted only if nothing in it is the user's."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from mrsed.core.digests import digest
from mrsed.core.files import write_text
from mrsed.core.folders import Why, user_cache, walk
from mrsed.core.outputs import is_own_output, own_output
from mrsed.errors import InputError, some
from mrsed.workflow.follow import News, follow
from mrsed.workflow.keeping import KEPT
from mrsed.workflow.launch import snakemake_command

_MARK = ".mrsed-train"  # says that this is a work folder
_JOURNAL = ".mrsed-made"  # the files that jobs made; a folder that the user has ever named has none
_LOCK = ".mrsed-lock"
_CONFIG = "config.yaml"
_OWN_NAMES = {_MARK, _JOURNAL, _LOCK, _CONFIG, ".snakemake", ".cache", ".DS_Store"}
# What jobs leave beside their outputs, each named after a digest.
_UNDECLARED = re.compile(rf"results/.*/(checkpoints|{KEPT})/[^/]*[0-9a-f]{{8}}[^/]*")


def _real(path: Path) -> Path:
    """Unlike `resolve`, this leaves a loop of links for the system to name."""
    return Path(os.path.realpath(path))


def _default_place(data: Path, model: Path) -> Path:
    if not _real(model.parent).is_relative_to(_real(data)):
        return model.with_name(f"{model.name}.work")
    return user_cache() / "mrsed" / f"{digest(str(_real(model)))}.work"


class WorkFolder:
    def __init__(self, asked: Path | None, data: Path, model: Path) -> None:
        """Only checks the place."""
        self.path, self._is_named = asked or _default_place(data, model), asked is not None
        for other in (data, model):
            ours, theirs = _real(self.path), _real(other)
            if ours.is_relative_to(theirs) or (other == data and theirs.is_relative_to(ours)):
                raise InputError(f"{self.path}: overlaps {other}; name another folder with --work-dir")
        if os.path.lexists(self.path) and any(self.path.iterdir()) and not (self.path / _MARK).exists():
            raise InputError(f"{self.path}: holds other files; name a new or empty folder with --work-dir")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARK).touch()
        if self._is_named:
            (self.path / _JOURNAL).unlink(missing_ok=True)
        elif is_new:
            (self.path / _JOURNAL).touch()
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path}: another training is still running there") from None
        with lock:
            yield

    def _record(self, news: News) -> None:
        if news.what != "said" and (journal := self.path / _JOURNAL).exists():
            paths = [self.path / file for file in news.files]
            if news.what == "finished":
                paths += [file for path in paths if path.is_dir() for file in walk(path).files]
            with journal.open("a") as file:
                file.writelines(json.dumps(path.relative_to(self.path).as_posix()) + "\n" for path in paths)

    def build(
        self, config: Mapping[str, Any], targets: Sequence[str], cores: int, hear: Callable[[News], None]
    ) -> None:
        path, text = self.path / _CONFIG, yaml.safe_dump(config, default_flow_style=None)
        if path.exists() and not is_own_output(path):
            path.rename(path.with_stem(f"config.edited-{uuid.uuid4().hex[:6]}"))
        with own_output(path) as target:
            write_text(target, text)

        def heard(news: News) -> None:
            self._record(news)
            hear(news)

        try:
            follow(
                snakemake_command([f"--configfile={_CONFIG}", f"--cores={cores}", "--", *targets]),
                self.path,
                heard,
            )
        except InputError as error:
            raise InputError(
                f"{error}\nThe work so far is in {self.path}; repeat the command to carry on."
            ) from error

    def _foreign(self) -> Iterator[str]:
        made = set(map(json.loads, (self.path / _JOURNAL).read_text().splitlines())) | _OWN_NAMES
        listing = walk(self.path)
        # Below the top, hidden files are the locks and stamps of jobs.
        others = [
            each.path for each in listing.skipped if each.why != Why.HIDDEN or each.path.parent == self.path
        ]
        for path in (each.relative_to(self.path) for each in listing.files + others):
            if path.as_posix() not in made and not _UNDECLARED.fullmatch(path.as_posix()):
                yield path.as_posix()
        if not is_own_output(self.path / _CONFIG):
            yield _CONFIG

    def remove_if_own(self) -> str:
        """Return a note if the folder is kept though the user did not name it this time."""
        if not (self.path / _JOURNAL).exists():
            return "" if self._is_named else f"Kept {self.path}, which may be yours."
        if foreign := some(self._foreign()):
            return f"Kept {self.path}, as it holds files that mrsed did not write: {foreign}."
        shutil.rmtree(self.path)
        return ""
