"""Labels in a JAMS file. The jams library is not used, since importing it takes longer than most jobs."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from mrsed.errors import InputError
from mrsed.labels.label_file import SAVE_AS_TABLE, Entry, LabelFile
from mrsed.labels.sheet import MAX_SECONDS

_NAMESPACES = ("scaper", "sound_event", "tag_", "segment_open")
_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]


class _ScaperValue(BaseModel):
    label: str
    role: str


class _Observation(BaseModel):
    time: _Seconds
    duration: _Seconds
    value: str | _ScaperValue
    confidence: Any = None


class _Annotation(BaseModel):
    namespace: str
    data: Any
    annotation_metadata: dict[str, Any] | None = None


class _Jams(BaseModel):
    annotations: list[_Annotation]


class _Events(BaseModel):
    data: list[_Observation]


def read_jams(path: Path, text: str, recording: str) -> LabelFile:
    """Read the one annotation that holds events. Scaper's backgrounds are not events."""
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
        raise InputError(
            f"{path}: is not a JAMS of events ({place}: {fault['msg']}); {SAVE_AS_TABLE}"
        ) from error

    entries: list[Entry] = []
    for seen in observations:
        if isinstance(seen.value, str) or seen.value.role != "background":
            label = seen.value if isinstance(seen.value, str) else seen.value.label
            certainty = float(seen.confidence) if isinstance(seen.confidence, int | float) else 1.0
            entries.append((recording, seen.time, round(seen.time + seen.duration, 9), label, certainty))
    tools = (usable[0].annotation_metadata or {}).get("annotation_tools") if usable else ""
    return LabelFile(
        path,
        entries or [(recording, None, None, "", 1.0)],
        detector="mrsed" if str(tools).startswith("mrsed ") else "",
        certainty_column="confidence",
    )
