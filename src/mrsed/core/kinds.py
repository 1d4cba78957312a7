"""Finds a table, corpus, decoder or network by its kind, so that adding one takes a single file."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from pydantic import BaseModel

Base = TypeVar("Base")
Model = TypeVar("Model", bound=BaseModel)


def is_foreign(kind: str) -> bool:
    """Tell whether the kind names a class outside mrsed. A file must never get one imported unasked."""
    return ":" in kind


def _defined_in(module: str, base: type[Base]) -> list[type[Base]]:
    members = [each for each in vars(import_module(module)).values() if each is not base]
    return [
        each
        for each in members
        if isinstance(each, type) and each.__module__ == module and issubclass(each, base)
    ]


def class_of_kind(kind: str, package: str, base: type[Base], others: Iterable[str] = ()) -> type[Base]:
    """Find the subclass of `base` that a kind names.

    A kind is either the name of a module in `package` that defines one such class, or `package.module:Class`.
    `others` are kinds that the caller handles itself; the error for an unknown kind lists them too.
    """
    if is_foreign(kind):
        try:
            found = pkgutil.resolve_name(kind)
        except (ImportError, AttributeError) as error:
            raise ValueError(f"{kind} cannot be imported ({error})") from error
        if not (isinstance(found, type) and issubclass(found, base)):
            raise ValueError(f"{kind} is not a subclass of {base.__module__}.{base.__name__}")
        return found
    module = f"{package}.{kind}"
    if kind.isidentifier() and find_spec(module) and (own := _defined_in(module, base)):
        return own[0]
    modules = (each.name for each in pkgutil.iter_modules(import_module(package).__path__))
    known = [*others] + [name for name in modules if _defined_in(f"{package}.{name}", base)]
    raise ValueError(f"there is no {kind}; choose from {', '.join(known)}, or name a package.module:Class")


def settings_of_kind(
    given: Any,
    package: str,
    base: type[Model],
    key: str = "kind",
    default: str = "",
    others: Iterable[str] = (),
) -> Any:
    """Validate a mapping as the subclass of `base` that its `key` names. Use it in a `BeforeValidator`."""
    if not isinstance(given, dict):
        return given
    if not (kind := str(given.get(key, default))):
        raise ValueError(f"needs the key {key}")
    return class_of_kind(kind, package, base, others).model_validate(given | {key: kind})
