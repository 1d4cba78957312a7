"""A scene as Scaper's JAMS file states it, read as plain JSON."""

from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from mrsed.core.files import read_json
from mrsed.errors import InputError


class SceneEvent(BaseModel):
    """Scaper's own field names; times are in seconds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    role: Literal["foreground", "background"]
    label: str
    source_file: PurePosixPath
    source_time: float
    event_time: float
    event_duration: float
    snr: float
    pitch_shift: float | None = None
    time_stretch: float | None = None

    @property
    def end_time(self) -> float:
        return self.event_time + self.event_duration * (self.time_stretch or 1)


class Scene(BaseModel):
    events: list[SceneEvent]
    duration: float
    ref_db: float
    fade_in_len: float
    fade_out_len: float
    reverb: float | None = None
    fg_path: PurePosixPath | None = None
    bg_path: PurePosixPath | None = None

    def source_of(self, event: SceneEvent) -> Path:
        """The path of an event's source within any copy of the soundbank."""
        folder = self.fg_path if event.role == "foreground" else self.bg_path
        if folder is None or not event.source_file.is_relative_to(folder):
            folder = event.source_file.parent.parent
        return Path(event.role, event.source_file.relative_to(folder))


def _scene_of(annotation: dict[str, Any]) -> Scene:
    stated = annotation["sandbox"]["scaper"]
    events = [observation["value"] for observation in annotation["data"]]
    duration = stated.get("original_duration") or stated["duration"]
    return Scene.model_validate(stated | {"events": events, "duration": duration})


def read_scene(jams: Path) -> Scene:
    try:
        [annotation] = (each for each in read_json(jams)["annotations"] if each["namespace"] == "scaper")
        return _scene_of(annotation)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{jams}: is not a JAMS file of Scaper's ({error!r})") from error
