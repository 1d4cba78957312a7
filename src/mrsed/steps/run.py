"""Runs a step's function as the program that a rule calls.

    python -m mrsed.steps.NAME --log FILE --PARAMETER VALUE...

Each parameter of the function is an option, converted by its annotation: `Settings` arrive as JSON,
and a `list` takes any number of values.
"""

import argparse
import gc
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter

from mrsed.errors import InputError
from mrsed.settings import Settings

log = logging.getLogger("mrsed")


def _convert(annotation: Any, value: Any) -> Any:
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return annotation.model_validate_json(value)
    return TypeAdapter(annotation).validate_python(value)


def run(step: Callable[..., None]) -> None:
    parameters = inspect.signature(step).parameters
    parser = argparse.ArgumentParser(description=inspect.getmodule(step).__doc__, allow_abbrev=False)
    parser.add_argument("--log", type=Path, required=True)
    for name, parameter in parameters.items():
        parser.add_argument(
            "--" + name.replace("_", "-"),
            nargs="*" if get_origin(parameter.annotation) is list else None,
            required=parameter.default is parameter.empty,
            default=argparse.SUPPRESS,
        )
    options = vars(parser.parse_args())

    # Messages go to the terminal as well, so that a failed job shows its cause.
    log_path = options.pop("log")
    terminal = logging.StreamHandler()
    terminal.setFormatter(
        logging.Formatter("[%(job)s] %(message)s", defaults={"job": log_path.with_suffix("")})
    )
    log.handlers = [terminal, logging.FileHandler(log_path, "w", encoding="utf-8")]
    log.setLevel(logging.INFO)
    log.propagate = False
    # Spares the collector all that was imported, which takes half a second at exit with PyTorch.
    gc.freeze()
    try:
        step(**{name: _convert(parameters[name].annotation, value) for name, value in options.items()})
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("Unexpected error")
        sys.exit(1)
