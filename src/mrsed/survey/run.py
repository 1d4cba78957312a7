"""The work of `mrsed survey`: it plans in a hidden work folder, and runs Snakemake there."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock, Timeout

from mrsed.core.digests import digest, file_hash
from mrsed.core.files import read_json, write_json
from mrsed.core.folders import Why, skipped_notes, written_name
from mrsed.core.outputs import check_outputs
from mrsed.errors import InputError
from mrsed.survey.planning import find_recordings, plan_shards
from mrsed.survey.store import (
    DETECTOR,
    MODULES,
    OUTPUTS,
    PLAN,
    SEARCH,
    SEARCH_STEP,
    SUMMARY,
    Plan,
    Search,
    Summary,
)
from mrsed.workflow.follow import News, follow
from mrsed.workflow.launch import snakemake_command, workflow_folder
from mrsed.workflow.versions import announce_planned_code, key_of

if TYPE_CHECKING:
    from mrsed.detector.detector import Detector

_WORK = ".mrsed-survey"


@contextmanager
def _alone(work: Path) -> Iterator[None]:
    """Unlike Snakemake's own lock, this one ends with the process, however it dies."""
    work.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(work / "lock", fallback_to_soft=False).acquire(blocking=False))
        except Timeout:
            raise InputError(f"{work.parent}: another survey is still running there") from None
        except OSError:  # Lustre is often mounted without locks
            pass
        yield


def _modules(detector: "Detector") -> list[str]:
    """List the modules of its networks and decoders. The step finds them by name, so its key lacks them."""
    from mrsed.decoding.settings import Rule
    from mrsed.model.architecture import Architecture

    parts = [*(each.settings.architecture for each in detector.networks), *detector.decoder.rules.values()]
    classes = {each for part in parts for each in type(part).__mro__} - {*Architecture.__mro__, *Rule.__mro__}
    return sorted({each.__module__ for each in classes})


class Survey(NamedTuple):
    """A survey as the user asked for it."""

    model: Path
    folder: Path
    output: Path
    thresholds: Sequence[float | dict[str, float]] = ()
    channel: int | None = None
    networks: Sequence[str] = ()
    times_from: str | None = None
    utc_offset: float | None = None
    force: bool = False

    @property
    def work(self) -> Path:
        return self.output / _WORK

    def _detector(self) -> "Detector":
        from mrsed.detector.detector import Detector

        return reduce(
            Detector.with_threshold, self.thresholds, Detector.load(self.model, "cpu", self.networks)
        )

    def _search(self) -> str:
        """Return a digest of all that decides the events. Jobs use a copy of the detector, as it may change.

        Loading a detector takes seconds, so what is needed of it is kept for the next run.
        """
        detector, model = cache(self._detector), digest([file_hash(self.model), key_of(SEARCH_STEP)])
        if not (listed := self.work / MODULES.format(model=model)).exists():
            write_json(listed, _modules(detector()))
        modules = read_json(listed)
        search = digest([model, self.thresholds, self.channel, list(map(key_of, modules))])
        announce_planned_code(SEARCH_STEP, modules)
        if not (about := self.work / SEARCH.format(search=search)).exists():
            detector().save(self.work / DETECTOR.format(search=search))
            write_json(about, Search(list(detector().classes), self.channel, list(self.networks)))
        return search

    def _plan(self, say: Callable[[str], None]) -> dict[str, int]:
        """Leaves the plan in the work folder, and returns the size of each shard that is to be searched."""
        recordings, skipped = find_recordings(self.folder)
        for note in skipped_notes(each for each in skipped if each.why != Why.UNREADABLE):
            say(f"Note: {note}")
        if not recordings:
            raise InputError(f"{self.folder}: holds no audio that can be read")
        shard_of, sizes = plan_shards(self.work, search := self._search(), recordings)
        say(f"Recordings: {len(recordings)}. New or changed: {sum(sizes.values())}. Shards: {len(sizes)}.")
        plan = Plan(
            search=search,
            pending=list(sizes),
            shard_of=shard_of,
            unreadable={
                written_name(path.relative_to(self.folder)): f"cannot be read ({cause})"
                for path, why, cause in skipped
                if why == Why.UNREADABLE
            },
            folder_name=written_name(Path(self.folder.resolve().name)),
            output=os.path.realpath(self.output),
            times_from=self.times_from,
            utc_offset=self.utc_offset,
            force=self.force,
        )
        write_json(self.work / PLAN, plan)
        return sizes

    def _snakemake(self, arguments: Sequence[str], left: dict[str, int], say: Callable[[str], None]) -> None:
        """With `arguments`, Snakemake shows its own output, and their paths start from the user's folder."""
        profile = workflow_folder() / "profiles/default"
        options = [f"--directory={self.work.absolute()}", "--nolock", f"--workflow-profile={profile}"]
        command = snakemake_command([*options, *arguments], "workflow/survey.smk")

        def hear(news: News) -> None:
            if news.what == "finished" and left.pop(news.wildcards.get("shard", ""), 0):
                say(f"Left to search: {sum(left.values())}.")

        if not arguments:
            follow(command, self.work, hear)
        elif subprocess.call(command):
            raise InputError("Snakemake stopped")

    def run(self, arguments: Sequence[str], say: Callable[[str], None]) -> Summary | None:
        """There is no summary if Snakemake's `arguments` kept it from making the tables, as in a dry run."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: is not a folder")
        check_outputs([self.output / name for name in OUTPUTS], [self.model], self.force)
        with _alone(self.work):
            sizes = self._plan(say)
            (summary := self.work / SUMMARY).unlink(missing_ok=True)
            try:
                self._snakemake(arguments, sizes, say)
            except InputError as error:
                raise InputError(
                    f"{error}\nThe logs are in {self.work}. Repeat the command to carry on."
                ) from None
            return Summary(*read_json(summary)) if summary.exists() else None
