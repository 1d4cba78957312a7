"""Turns an experiment's lists of values into entries of the config, and a row of a table for each."""

import copy
import itertools
import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, Field

from mrsed.core.digests import digest
from mrsed.errors import InputError

_KEY = re.compile(r"system|recipe|seed|(recipe|resolution|decoder)(\.\w+)+")
_MOST_ROWS = 1000
_LONGEST_NAME = 80

Config: TypeAlias = dict[str, Any]


def _checked(sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
    for key, values in sweep.items():
        if not _KEY.fullmatch(key):
            raise ValueError(
                f"{key} cannot be swept; use system, recipe, seed, recipe.KEY, resolution.KEY or decoder.KEY"
            )
        if any(values.count(value) > 1 for value in values):
            raise ValueError(f"{key} lists a value twice")
    if (rows := math.prod(map(len, sweep.values()))) > _MOST_ROWS:
        raise ValueError(f"{rows:,} combinations are over the limit of {_MOST_ROWS:,}")
    return sweep


Sweep = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], AfterValidator(_checked)]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _variant(config: Config, catalogue: str, name: str, changes: Mapping[str, Any], entry: Any = None) -> str:
    """Add a copy of an entry with some keys changed, and return its name.

    The name comes from the changes alone, so adding a value to a sweep renames nothing.
    """
    if not changes:
        return name
    if not (entry := copy.deepcopy(entry or config[catalogue].get(name))):
        raise InputError(f"config: a sweep names {name}, which is not among the {catalogue}")
    for key, value in changes.items():
        *outer, last = key.split(".")
        inner = entry
        for part in outer:
            if not isinstance(inner.get(part), dict):
                inner[part] = {}
            inner = inner[part]
        inner[last] = value
    words = "+".join(f"{key.rpartition('.')[2]}-{_text(value)}" for key, value in sorted(changes.items()))
    variant = re.sub(r"[^\w+-]+", "_", f"{name}+{words}")[:_LONGEST_NAME] + f"+{digest(changes)[:8]}"
    config[catalogue][variant] = entry
    return variant


def _under(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def _experiment(config: Config, name: str, values: Mapping[str, Any]) -> str:
    """Name the experiment that trains with those values. Rows that differ only in system share one."""
    original = config["experiments"][name] | {"sweep": {}, "ablation": {}}
    changes = {key: values[key] for key in ("recipe", "seed") if key in values}
    if settings := _under("recipe.", values):
        changes["recipe"] = _variant(config, "recipes", changes.get("recipe", original["recipe"]), settings)
    return _variant(config, "experiments", name, changes, original)


def _system(config: Config, values: Mapping[str, Any]) -> str:
    name = values.get("system", "BS")
    original = config["systems"].get(name) or {"members": [name], "decoder": "paper"}
    changes: dict[str, Any] = {}
    for member in original["members"]:
        model = config["models"].get(member, {})
        if model and _under("resolution.", values):
            raise InputError(
                f"config: a sweep cannot vary the resolution of {member}, which is a named model"
            )
        if model.get("recipe") and any(key.startswith("recipe") for key in values):
            raise InputError(f"config: a sweep cannot vary the recipe of {member}, which names its own")
    if settings := _under("resolution.", values):
        changes["members"] = [_variant(config, "resolutions", each, settings) for each in original["members"]]
    if settings := _under("decoder.", values):
        changes["decoder"] = _variant(config, "decoders", original["decoder"], settings)
    return _variant(config, "systems", name, changes, original)


def with_sweeps(config: Config) -> Config:
    """Fill each experiment's `ablation` from its sweep. `config` is a dump of the checked plan."""
    for name, experiment in list(config["experiments"].items()):
        if not (sweep := experiment["sweep"]):
            continue
        if experiment["ablation"]:
            raise InputError(f"config: experiments.{name}: has both a sweep and an ablation; keep one")
        for combination in itertools.product(*sweep.values()):
            values = dict(zip(sweep, combination, strict=True))
            varied = [key for key in sweep if len(sweep[key]) > 1] or list(sweep)
            row = ", ".join(f"{key.rpartition('.')[2]} {_text(values[key])}" for key in varied)
            experiment["ablation"][row] = f"{_experiment(config, name, values)}/{_system(config, values)}"
    return config
