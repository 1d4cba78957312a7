"""Fingerprints that tell Snakemake what really changed: code by its meaning, folders by their content."""

import ast
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from mrsed.core.files import read_json, write_json
from mrsed.errors import InputError

_PACKAGE_PARENT = Path(__file__).parents[2]
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)
# Nothing in these can change a result, and nearly every step imports them.
_PLUMBING = {
    f"mrsed.{name}" for name in ("errors", "core.files", "model.gpus", "core.progress", "workflow.steps.run")
}


def digest(value: object) -> str:
    """Of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _source_of(module: str) -> Path:
    return _PACKAGE_PARENT / f"{module.replace('.', '/')}.py"


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, but without expressions, which are most of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


@cache
def _parse(module: str) -> tuple[str, frozenset[str]]:
    """A module's digest without comments, docstrings or layout, and the modules of ours that it imports."""
    tree = ast.parse(_source_of(module).read_bytes())
    imported: set[str] = set()
    for node in _statements(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.update([f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)])
    ours = (name for name in imported if name.startswith("mrsed.") and _source_of(name).is_file())
    return digest(ast.unparse(tree)), frozenset(ours)


def imported_modules(module: str) -> set[str]:
    """The module and all of ours that it imports, plumbing aside, found without running any."""
    found, pending = set(), {module}
    while pending:
        found.add(name := pending.pop())
        pending |= _parse(name)[1] - found - _PLUMBING
    return found


def code_digest(module: str) -> str:
    return digest({name: _parse(name)[0] for name in imported_modules(module)})


def _planned(module: str) -> str:
    return "MRSED_CODE_" + module.replace(".", "_")


def planned_code_digest(module: str) -> str:
    """Also tells the jobs, through their environment, which code they were planned with."""
    os.environ[_planned(module)] = code_digest(module)
    return os.environ[_planned(module)]


def require_planned_code(module: str) -> None:
    """Otherwise one table would mix two versions of the code, and be recorded as the first."""
    if (planned := os.environ.get(_planned(module))) and planned != code_digest(module):
        raise InputError(f"the code of {module} changed after this run began; run the same command again")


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
