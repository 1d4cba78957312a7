"""The program that every rule calls. It runs one step, which is a function.

    python -m mrsed.workflow.steps.run MODULE:FUNCTION JOB LOG THREADS

JOB is JSON with the job's `inputs`, `outputs` and other `values`. The function takes whichever of those it
names, each converted by its annotation. It may also take `threads`, and `inputs` as a whole.
"""

import inspect
import json
import logging
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, get_origin

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from mrsed.core.files import remove_partials
from mrsed.core.imports import lasting_imports
from mrsed.errors import InputError
from mrsed.workflow.launch import spin_briefly
from mrsed.workflow.versions import require_planned_code

log = logging.getLogger("mrsed")


def _convert(annotation: Any, value: Any) -> Any:
    return TypeAdapter(annotation).validate_python(value)


def _files(annotation: Any, paths: list[str]) -> Any:
    """A parameter that is not a list takes the one file, or None."""
    if get_origin(annotation) is not list and len(paths) < 2:
        return _convert(annotation, paths[0] if paths else None)
    return _convert(annotation, paths)


def _log_to_terminal(job: Path) -> None:
    """Log to the terminal as well as to the job's file, so that a failed job shows its cause."""
    terminal = logging.StreamHandler()
    terminal.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": job}))
    terminal.setLevel(logging.INFO)
    log.handlers = [terminal]
    log.setLevel(logging.DEBUG)
    log.propagate = False
    logging.raiseExceptions = False  # on a full disk


@contextmanager
def _taking_turns(lock_path: Path) -> Iterator[None]:
    """A job can outlive the Snakemake that started it. Its successor must be the last to write."""
    lock = FileLock(lock_path, fallback_to_soft=False)
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except Timeout:
            log.warning("Waiting for an earlier run of this job, which is still going")
            held.enter_context(lock.acquire())
        except OSError as error:  # Lustre is often mounted without locks
            log.info("Cannot tell whether an earlier run of this job is still going: %s", error.strerror)
        yield


def run(name: str, job: dict[str, Any], log_path: Path, threads: int) -> None:
    spin_briefly()
    _log_to_terminal(log_path.with_suffix(""))
    try:
        with lasting_imports():
            step = pkgutil.resolve_name(name)
        log.addHandler(logging.FileHandler(log_path, "w", encoding="utf-8"))
        require_planned_code(name)
        files = job["inputs"] | job["outputs"]
        values = {"inputs": job["inputs"], "threads": threads} | job["values"]
        arguments = {
            key: _files(each.annotation, files[key])
            if key in files
            else _convert(each.annotation, values[key])
            for key, each in inspect.signature(step).parameters.items()
            if key in files or key in values
        }
        with _taking_turns(log_path.with_name(f".{log_path.stem}.lock")):
            for paths in job["outputs"].values():
                for path in paths:
                    remove_partials(Path(path))
            step(**arguments)
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("Unexpected error")
        sys.exit(1)


if __name__ == "__main__":
    run(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
