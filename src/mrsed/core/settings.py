"""The base of every group of settings."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from mrsed.errors import InputError


def ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


_Decibels = Annotated[float, Field(ge=-60, le=60)]
DecibelRange = Annotated[tuple[_Decibels, _Decibels], AfterValidator(ascending)]
Seconds = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A group of settings is typed and frozen, and refuses an unknown key by name."""

    # Deferring spares each job the validators of the settings that it only imports.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, 1)
                hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key}; {hint}")
        return given


def departures(value: Any) -> Any:
    """Convert a value for JSON, leaving out the settings that are at their defaults.

    A digest of the result therefore stays the same when a new setting is added.
    """
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        return {
            name: departures(each)
            for name, each in value
            # A field with one possible value tells which class this is.
            if name not in fields
            or each != fields[name].get_default(call_default_factory=True)
            or get_args(fields[name].annotation) == (each,)
        }
    if isinstance(value, dict):
        return {name: departures(each) for name, each in value.items()}
    return list(map(departures, value)) if isinstance(value, list | tuple) else to_jsonable_python(value)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Turn invalid settings into an `InputError` with a line for each fault."""
    try:
        yield
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = filter(None, [source, ".".join(map(str, fault["loc"]))])
            faults.append(": ".join([*place, fault["msg"].removeprefix("Value error, ")]))
        raise InputError("\n".join(faults)) from None
