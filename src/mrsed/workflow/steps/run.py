"""Runs a step's function as the program that a rule calls.

    python -m mrsed.workflow.steps.NAME --log FILE --PARAMETER VALUE...

Each parameter of the function is an option, converted by its annotation: `Settings` arrive as JSON,
and a `list` takes any number of values.
"""

import argparse
import fcntl
import gc
import inspect
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter

from mrsed.core.digests import require_planned_code
from mrsed.core.files import remove_partials
from mrsed.core.settings import Settings
from mrsed.errors import InputError

log = logging.getLogger("mrsed")


def _convert(annotation: Any, value: Any) -> Any:
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return annotation.model_validate_json(value)
    return TypeAdapter(annotation).validate_python(value)


def _options(step: Callable[..., None]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(description=inspect.getmodule(step).__doc__, allow_abbrev=False)
    parser.add_argument("--log", type=Path, required=True)
    for name, parameter in inspect.signature(step).parameters.items():
        parser.add_argument(
            "--" + name.replace("_", "-"),
            nargs="*" if get_origin(parameter.annotation) is list else None,
            required=parameter.default is parameter.empty,
            default=argparse.SUPPRESS,
        )
    return vars(parser.parse_args())


def _log_to_terminal(job: Path) -> None:
    """As well as to the job's file, so that a failed job shows its cause."""
    terminal = logging.StreamHandler()
    terminal.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": job}))
    terminal.setLevel(logging.INFO)
    log.handlers = [terminal]
    log.setLevel(logging.DEBUG)
    log.propagate = False
    logging.raiseExceptions = False  # on a full disk


def _take_turn(lock_path: Path) -> None:
    """A job can outlive the Snakemake that started it. Its successor must be the last to write."""
    lock = os.open(lock_path, os.O_CREAT | os.O_WRONLY, 0o666)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        log.warning("Waiting for an earlier run of this job, which is still going")
        fcntl.lockf(lock, fcntl.LOCK_EX)
    except OSError as error:  # Lustre is often mounted without locks
        log.info("Cannot tell whether an earlier run of this job is still going: %s", error.strerror)


def run(step: Callable[..., None]) -> None:
    options, parameters = _options(step), inspect.signature(step).parameters
    log_path = options.pop("log")
    _log_to_terminal(log_path.with_suffix(""))
    # Spares the collector all that was imported, which takes half a second at exit with PyTorch.
    gc.freeze()
    try:
        log.addHandler(logging.FileHandler(log_path, "w", encoding="utf-8"))
        require_planned_code(f"mrsed.workflow.steps.{Path(inspect.getfile(step)).stem}")
        _take_turn(log_path.with_name(f".{log_path.stem}.lock"))
        arguments = {name: _convert(parameters[name].annotation, value) for name, value in options.items()}
        for argument in arguments.values():
            for path in argument if isinstance(argument, list) else [argument]:
                # Snakemake has deleted the outputs.
                if isinstance(path, Path) and not path.exists():
                    remove_partials(path)
        step(**arguments)
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("Unexpected error")
        sys.exit(1)
