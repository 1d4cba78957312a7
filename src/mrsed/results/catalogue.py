"""Finds every table and figure. Each is a function in `tables` or `figures` with a `Result` above it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from mrsed.corpora.settings import Split
from mrsed.errors import InputError

Function = TypeVar("Function")

_SUFFIXES = {"tables": ".tsv", "figures": ".png"}


@dataclass(frozen=True)
class Result:
    """A decorator that makes a function a target. Its arguments must be literals."""

    name: str
    title: str
    section: str = "Other results"  # of the report, or "" to leave it out
    splits: tuple[Split, ...] = ()  # the result is left out if the first has no events
    reads: tuple[str, ...] = ()  # kinds of file besides labels; workflow/helpers/results.smk has their paths
    compares: tuple[str, ...] = ()  # keys of `Comparisons`
    first_run_only: bool = False
    last_system_only: bool = False
    across_experiments: bool = False  # compares the rows of the experiment's `ablation`
    # The catalogue fills these in.
    function: str = ""
    suffix: str = ""

    def __call__(self, function: Function) -> Function:
        return function


def _declared(path: Path) -> Iterator[Result]:
    """Read a module's results without importing it, as its libraries would slow each plan by a second."""
    package = path.parent.name
    for node in ast.parse(path.read_bytes(), path).body:
        for mark in getattr(node, "decorator_list", ()):
            match mark:
                case ast.Call(ast.Name("Result"), arguments, keywords):
                    named = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                    function = f"mrsed.results.{package}.{path.stem}:{vars(node)['name']}"
                    result = Result(*map(ast.literal_eval, arguments), **named)
                    yield replace(result, function=function, suffix=_SUFFIXES[package])


def _in_order(result: Result) -> tuple[bool, str]:
    """Sort tables before figures, and table9 before table10."""
    return result.suffix != ".tsv", re.sub(r"\d+", lambda number: number[0].zfill(9), result.name)


@cache
def all_results(root: Path = Path(__file__).parent) -> dict[str, Result]:
    found: dict[str, Result] = {}
    for path in sorted(path for package in _SUFFIXES for path in (root / package).glob("[!.]*.py")):
        try:
            declared = list(_declared(path))
        except (SyntaxError, TypeError, ValueError) as error:
            raise InputError(
                f"{path}: its results cannot be read; each takes only literals ({error})"
            ) from None
        for result in declared:
            if (rival := found.setdefault(result.name, result)) is not result:
                raise InputError(f"{path}: {rival.function} already makes {result.name}")
    return {result.name: result for result in sorted(found.values(), key=_in_order)}


def reported() -> dict[str, Result]:
    return {name: result for name, result in all_results().items() if result.section}
