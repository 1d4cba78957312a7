"""The digest of all the code that a function can reach, found without running any.

It covers what the code does, so it leaves out comments, docstrings, layout, the text of messages, and
settings that nothing reached reads. Every supported version of Python gives the same digest.

Code from outside mrsed may use any idiom, so each of its files counts whole, with the files that it imports.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from mrsed.core.digests import digest
from mrsed.errors import InputError
from mrsed.workflow.meaning import Piece, Reader, dotted_name, is_foreign_module

# Nothing in these can change a result, and nearly every step uses them.
_PLUMBING = {f"mrsed.{name}" for name in ("errors", "core.files", "core.progress", "model.gpus")}
_ALWAYS = ""  # this name stands for the statements that run on import and define nothing


@cache
def _source(module: str) -> Path | None:
    top, *inner = module.split(".")
    spec = find_spec(top)
    if spec and not inner and spec.origin and spec.origin.endswith(".py"):
        return Path(spec.origin)
    folders = [Path(folder, *inner) for folder in (spec and spec.submodule_search_locations) or ()]
    places = (place for folder in folders for place in (folder.with_suffix(".py"), folder / "__init__.py"))
    return next(filter(Path.is_file, places), None)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree as `ast.walk` does, but skip expressions, which are most of it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


class _Module:
    def __init__(self, name: str, source: Path) -> None:
        try:
            tree = ast.parse(source.read_bytes())
        except SyntaxError as error:
            raise InputError(f"{source}, line {error.lineno}: {error.msg}") from None
        self._name, self._is_package = name, source.stem == "__init__"
        self.imports: dict[str, set[str]] = defaultdict(set)  # what each name may stand for
        for node in _statements(tree):
            if isinstance(node, ast.Import):
                for each in node.names:
                    self.imports[each.asname or each.name].add(each.name)
            elif isinstance(node, ast.ImportFrom):
                package = name if self._is_package else name.rpartition(".")[0]
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for each in node.names:
                    self.imports[each.asname or each.name].add(f"{origin}.{each.name}")
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in tree.body:
            for defined in _defined_by(statement):
                self.definitions[defined].append(statement)
        self.pieces = cache(self._pieces)

    def _pieces(self, name: str) -> list[Piece]:
        return [Reader(self._name).piece(node) for node in self.definitions.get(name, ())]

    def implied_by(self, name: str) -> list[str]:
        """List the names that count along with this one.

        A package's own imports only offer names to others, so they count only when `*` is imported.
        """
        if not is_foreign_module(self._name) or name not in (_ALWAYS, "*"):
            return [_ALWAYS]
        return [*self.definitions, *(["*"] if self._is_package and name != "*" else self.imports)]


def _defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
            return []
        case ast.If(ast.Compare(ast.Name("__name__"))):
            return []
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign([ast.Name(name)]):
            return [name]
        case ast.Assign([ast.Tuple(targets)]) if all(isinstance(each, ast.Name) for each in targets):
            return list(map(dotted_name, targets))
    return [_ALWAYS]


@cache
def _module(name: str) -> _Module:
    if not (source := _source(name)):
        raise InputError(f"{name}: there is no such Python module")
    return _Module(name, source)


@cache
def _located(dotted: str) -> tuple[str, str]:
    """Split `a.b.c.d` into its longest start that is a module, and the name after that."""
    parts = dotted.split(".")
    length = max(
        count for count in range(1, len(parts) + 1) if count == 1 or _source(".".join(parts[:count]))
    )
    return ".".join(parts[:length]), "".join(parts[length : length + 1])


def _is_followed(origin: str, start: str) -> bool:
    """Tell whether an import counts.

    Imports within one package do, and so do those from a user's file to any other file that is not part of an
    installed library.
    """
    if (top := origin.partition(".")[0]) != start.partition(".")[0]:
        if not (is_foreign_module(start) and is_foreign_module(top)) or top in sys.stdlib_module_names:
            return False
        source = _source(_located(origin)[0])
        return bool(source and not {"site-packages", "dist-packages"} & set(source.parts))
    return _source(_located(origin)[0]) is not None


def reached_code(root: str) -> dict[str, list[str]]:
    """Return the meaning of each definition that `module:name`, or a whole `module`, reaches."""
    start, _, name = root.partition(":")
    pending = [(start, each) for each in ([name] if name else _module(start).definitions)]
    found: dict[str, list[str]] = {}
    words: set[str] = set()
    unread: list[
        tuple[str, str, str, Piece]
    ] = []  # the settings' fields, each of which counts once it is read

    def follow(module: str, piece: Piece) -> None:
        words.update(piece.words)
        for used in piece.names:
            if used in _module(module).definitions:
                pending.append((module, used))
            follow_import(module, used)

    def follow_import(module: str, used: str) -> None:
        for alias in {used, used.rpartition(".")[0]}:
            for origin in _module(module).imports.get(alias, ()):
                if _is_followed(dotted := origin + used.removeprefix(alias), start):
                    pending.append(_located(dotted))
                else:
                    found[origin] = []

    while pending:
        module, name = pending.pop()
        if module not in _PLUMBING and (place := f"{module}:{name}") not in found:
            pieces = _module(module).pieces(name)
            found[place] = [piece.meaning for piece in pieces]
            pending += [(module, each) for each in _module(module).implied_by(name)]
            follow_import(module, name)
            for piece in pieces:
                follow(module, piece)
                unread += [(module, place, *field) for field in piece.fields]
                if module == root and "model_dump" in piece.words:  # a kind that passes on all its settings
                    words.update(field for field, _ in piece.fields)
        if not pending:
            for module, place, field, piece in unread:
                if field in words and f"{place}.{field}" not in found:
                    found[f"{place}.{field}"] = [piece.meaning]
                    follow(module, piece)
                    pending.append((module, _ALWAYS))  # to look at the other fields again
    return found


@cache
def code_digest(root: str) -> str:
    return digest(reached_code(root))
