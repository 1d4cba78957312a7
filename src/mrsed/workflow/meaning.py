"""What one statement does and which names it uses, apart from its layout, docstrings and messages."""

import ast
import re
from typing import Any, NamedTuple

from mrsed.core.digests import digest

_PACKAGE = "mrsed"
_SPEAKERS = re.compile(r"log(ger|ging)?\.(debug|info|warning|error|exception)|warnings\.warn|print")
_NARRATORS = {"progress", "refuse", "naming", "Fault"}  # their text arguments are only shown to the user
# These modules pass messages around. Anywhere else, prose may be data: a caption, a prompt or a pattern.
_WRITE_NOTES = re.compile(r"mrsed\.(core|corpora|labels|features\.cache|model\.(device|storage)|workflow)\b")
_PROSE = re.compile(r"[a-z]{2} [a-z]+ [a-z]{2}|^(not|skipped) ", re.IGNORECASE)


class Piece(NamedTuple):
    """A statement at the top of a module, or a class's field with a default."""

    meaning: str
    names: frozenset[str]  # `a` and `a.b`, which may be defined elsewhere
    words: frozenset[str]  # attributes, keywords and text, which may be fields
    fields: tuple[tuple[str, "Piece"], ...]


def is_foreign_module(module: str) -> bool:
    return module.partition(".")[0] != _PACKAGE


def _only_speaks(call: ast.Call) -> bool:
    writes_a_file = any(
        each.arg == "file" and dotted_name(each.value) != "sys.stderr" for each in call.keywords
    )
    return bool(_SPEAKERS.fullmatch(dotted_name(call.func))) and not writes_a_file


class Reader:
    def __init__(self, module: str) -> None:
        self._module = module
        self._parameters: frozenset[str] = frozenset()  # of the functions around the present node
        self._names: set[str] = set()
        self._words: set[str] = set()
        self._fields: list[tuple[str, Piece]] = []

    def piece(self, node: ast.AST) -> Piece:
        meaning = digest(self._meaning(node))
        return Piece(meaning, frozenset(self._names), frozenset(self._words), tuple(self._fields))

    def _is_silent(self, node: Any, parent: ast.AST) -> bool:
        """Tell whether the node adds nothing to its parent's meaning."""
        match node, parent:
            case ast.Expr(ast.Constant()), _:
                return True
            case ast.Expr(ast.Call() as call), _:
                return _only_speaks(call)
            case ast.Constant(""), ast.JoinedStr():  # which only some versions of Python have
                return True
            case ast.AnnAssign(ast.Name(name), value=ast.expr()), ast.ClassDef() if not is_foreign_module(
                self._module
            ):
                self._fields.append((name, Reader(self._module).piece(node)))
                return True
            case ast.Constant(str()) | ast.JoinedStr(), ast.Call(ast.Name(name)):
                return name in _NARRATORS and not is_foreign_module(self._module)
        return False

    def _is_message(self, node: ast.Constant | ast.JoinedStr, parent: ast.AST | None) -> bool:
        if isinstance(parent, ast.Compare | ast.Subscript | ast.Attribute | ast.MatchValue):
            return False
        parts = getattr(node, "values", [node])
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "some" for part in parts)
        is_data = "|" in text or not text.replace("some", "").strip()
        return bool(_WRITE_NOTES.match(self._module) and _PROSE.search(text)) and not is_data

    def _field(self, node: ast.AST, field: str, value: Any) -> Any:
        outer = self._parameters
        if isinstance(node, ast.FunctionDef) and field == "body":
            self._parameters |= {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
        if isinstance(value, list):
            meaning = [self._meaning(each, node) for each in value if not self._is_silent(each, node)]
        else:
            meaning = self._meaning(value, node)
        self._parameters = outer
        return meaning

    def _meaning(self, node: Any, parent: ast.AST | None = None) -> Any:
        match node:
            case ast.Constant() | ast.JoinedStr() if self._is_message(node, parent):
                return "message"
            case ast.Call(function) if isinstance(parent, ast.Raise) and dotted_name(function).endswith(
                "Error"
            ):
                return self._meaning(function)
            case ast.Call(ast.Name("InputError") as function):
                return self._meaning(function)
            case ast.Assert(test):
                return ["assert", self._meaning(test)]
            case ast.Name(name):
                self._names |= {name} - self._parameters
            case ast.Attribute(attr=word):
                self._names.add(dotted_name(node))
                self._words.add(word)
            case ast.Constant(str(word)) | ast.keyword(str(word)):
                self._words.add(word)
            case ast.AST():
                pass
            case _:
                return repr(node)
        parts = {
            field: self._field(node, field, value)
            for field, value in ast.iter_fields(node)
            if value is not None and value != []  # later versions of Python add empty fields
        }
        return [type(node).__name__, parts]


def dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"
