"""Labels in a JAMS file. The jams library is not used, since importing it takes longer than most jobs."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from mrsed.errors import InputError
from mrsed.labels.delimited import Row
from mrsed.labels.sheet import MAX_SECONDS

_NAMESPACES = ("scaper", "sound_event", "tag_", "segment_open")
_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class _ScaperValue(BaseModel):
    label: _Name
    role: str


class _Observation(BaseModel):
    time: _Seconds
    duration: _Seconds
    value: _Name | _ScaperValue


class _Annotation(BaseModel):
    namespace: str
    data: Any


class _Jams(BaseModel):
    annotations: list[_Annotation]


class _Events(BaseModel):
    data: list[_Observation]


def jams_rows(path: Path, text: str, recording: str) -> list[Row]:
    """From the one annotation that holds events. Scaper's backgrounds are not events."""
    try:
        annotations = _Jams.model_validate_json(text).annotations
        usable = [annotation for annotation in annotations if annotation.namespace.startswith(_NAMESPACES)]
        if annotations and len(usable) != 1:
            raise InputError(
                f"{path}: needs exactly one annotation of events (scaper, tag_* or segment_open), but has "
                + ", ".join(repr(annotation.namespace) for annotation in annotations)
            )
        observations = _Events(data=usable[0].data).data if usable else []
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:3])) or "file"
        raise InputError(f"{path}: is not a JAMS of events ({place}: {fault['msg']})") from error

    rows: list[Row] = []
    for seen in observations:
        if isinstance(seen.value, str) or seen.value.role != "background":
            label = seen.value if isinstance(seen.value, str) else seen.value.label
            rows.append((recording, seen.time, round(seen.time + seen.duration, 9), label))
    return rows or [(recording, None, None, "")]
