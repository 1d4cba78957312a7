"""The digest of all the code that a function can reach, found without running any.

It covers what the code does, so it leaves out comments, docstrings, layout, the text of messages, and
settings that nothing reached reads. Every supported version of Python gives the same digest.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from mrsed.core.digests import digest
from mrsed.errors import InputError

# Nothing in these can change a result, and nearly every step uses them.
_PLUMBING = {f"mrsed.{name}" for name in ("errors", "core.files", "core.progress", "model.gpus")}
_SPEAKERS = re.compile(r"(.*\.)?(\w*Error|error|warn)|log\.\w+|print")  # whose arguments are only shown
_NARRATORS = {"progress", "refuse", "naming"}  # whose text arguments are
_PROSE = re.compile(r"[a-z]{2} [a-z]+ [a-z]{2}", re.IGNORECASE)
_WRITES_PROSE = "mrsed.results."  # captions are results
_ALWAYS = ""  # in place of a name: the statements that run when a module is imported and define nothing


class _Piece(NamedTuple):
    """A statement at the top of a module, or a class's field with a default."""

    meaning: str
    names: frozenset[str]  # `a` and `a.b`, which may be defined elsewhere
    words: frozenset[str]  # attributes, keywords and text, which may be fields
    fields: tuple[tuple[str, "_Piece"], ...]


class _Reader:
    def __init__(self, keeps_prose: bool) -> None:
        self._keeps_prose = keeps_prose
        self._names: set[str] = set()
        self._words: set[str] = set()
        self._fields: list[tuple[str, _Piece]] = []

    def piece(self, node: ast.AST) -> _Piece:
        meaning = digest(self._meaning(node))
        return _Piece(meaning, frozenset(self._names), frozenset(self._words), tuple(self._fields))

    def _is_silent(self, node: Any, parent: ast.AST) -> bool:
        """Whether the node adds nothing to its parent's meaning."""
        match node, parent:
            case ast.Expr(ast.Constant() | ast.Call(ast.Attribute(ast.Name("log")))), _:
                return True
            case ast.Constant(""), ast.JoinedStr():  # which only some versions of Python have
                return True
            case ast.AnnAssign(ast.Name(name), value=ast.expr()), ast.ClassDef():
                self._fields.append((name, _Reader(self._keeps_prose).piece(node)))
                return True
            case ast.Constant(str()) | ast.JoinedStr(), ast.Call(ast.Name(name)):
                return name in _NARRATORS
        return False

    def _is_message(self, node: ast.Constant | ast.JoinedStr) -> bool:
        parts = getattr(node, "values", [node])
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "some" for part in parts)
        return not self._keeps_prose and _PROSE.search(text) is not None

    def _meaning(self, node: Any) -> Any:
        match node:
            case ast.Constant() | ast.JoinedStr() if self._is_message(node):
                return "message"
            case ast.Call(function) if _SPEAKERS.fullmatch(_dotted(function)):
                return self._meaning(function)
            case ast.Assert(test):
                return ["assert", self._meaning(test)]
            case ast.Name(name):
                self._names.add(name)
            case ast.Attribute(attr=word):
                self._names.add(_dotted(node))
                self._words.add(word)
            case ast.Constant(str(word)) | ast.keyword(str(word)):
                self._words.add(word)
            case ast.AST():
                pass
            case _:
                return repr(node)
        parts = {
            field: [self._meaning(each) for each in value if not self._is_silent(each, node)]
            if isinstance(value, list)
            else self._meaning(value)
            for field, value in ast.iter_fields(node)
            if value is not None and value != []  # later versions of Python add empty fields
        }
        return [type(node).__name__, parts]


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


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
    """As `ast.walk`, but without expressions, which are most of a tree."""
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
        self._keeps_prose = name.startswith(_WRITES_PROSE)
        self.imports: dict[str, set[str]] = defaultdict(set)  # what each name may stand for
        for node in _statements(tree):
            if isinstance(node, ast.Import):
                for each in node.names:
                    self.imports[each.asname or each.name].add(each.name)
            elif isinstance(node, ast.ImportFrom):
                package = name if source.stem == "__init__" else name.rpartition(".")[0]
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for each in node.names:
                    self.imports[each.asname or each.name].add(f"{origin}.{each.name}")
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in tree.body:
            for defined in _defined_by(statement):
                self.definitions[defined].append(statement)
        self.pieces = cache(self._pieces)

    def _pieces(self, name: str) -> list[_Piece]:
        return [_Reader(self._keeps_prose).piece(node) for node in self.definitions.get(name, ())]


def _defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
            return []
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign([ast.Name(name)]):
            return [name]
        case ast.Assign([ast.Tuple(targets)]) if all(isinstance(each, ast.Name) for each in targets):
            return list(map(_dotted, targets))
    return [_ALWAYS]


@cache
def _module(name: str) -> _Module:
    if not (source := _source(name)):
        raise InputError(f"{name}: there is no such Python module")
    return _Module(name, source)


def _located(dotted: str) -> tuple[str, str]:
    """The longest start of `a.b.c.d` that is a module, and the name after it."""
    parts = dotted.split(".")
    length = max(
        count for count in range(1, len(parts) + 1) if count == 1 or _source(".".join(parts[:count]))
    )
    return ".".join(parts[:length]), "".join(parts[length : length + 1])


def reached_code(root: str) -> dict[str, list[str]]:
    """The meaning of each definition that `module:name`, or a whole `module`, reaches in its package."""
    start, _, name = root.partition(":")
    pending = [(start, each) for each in ([name] if name else _module(start).definitions)]
    found: dict[str, list[str]] = {}
    words: set[str] = set()
    unread: list[tuple[str, str, str, _Piece]] = []  # fields

    def follow(module: str, piece: _Piece) -> None:
        words.update(piece.words)
        for used in piece.names:
            if used in _module(module).definitions:
                pending.append((module, used))
            follow_import(module, used)

    def follow_import(module: str, used: str) -> None:
        for alias in {used, used.rpartition(".")[0]}:
            for origin in _module(module).imports.get(alias, ()):
                if origin.partition(".")[0] == start.partition(".")[0]:
                    pending.append(_located(origin + used.removeprefix(alias)))
                else:
                    found[origin] = []

    while pending:
        module, name = pending.pop()
        if module not in _PLUMBING and (place := f"{module}:{name}") not in found:
            pieces = _module(module).pieces(name)
            found[place] = [piece.meaning for piece in pieces]
            pending.append((module, _ALWAYS))
            follow_import(module, name)
            for piece in pieces:
                follow(module, piece)
                unread += [(module, place, *field) for field in piece.fields]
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
