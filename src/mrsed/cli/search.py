"""The work of `mrsed detect`, apart from its options so that help need not import PyTorch."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import typer

from mrsed.cli.recordings import Recordings
from mrsed.core.files import write_text
from mrsed.core.outputs import check_outputs
from mrsed.core.progress import clock
from mrsed.detector.detector import Detector
from mrsed.errors import InputError
from mrsed.labels.formats import ONE_RECORDING_SUFFIXES, format_events, recording_paths, write_per_recording
from mrsed.model.device import keep_freed_memory

_PICTURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg")


def _is_folder(path: Path, suffixes: Collection[str]) -> bool:
    return path.is_dir() or not (path.exists() or path.suffix.lower() in suffixes)


def _label_files(output: Path | None, form: str, recordings: Mapping[str, Path]) -> dict[str, Path]:
    """Each recording's own file, if `output` is a folder for a format that needs one."""
    if form not in ONE_RECORDING_SUFFIXES:
        return {}
    if len(recordings) == 1 and not (output and output.is_dir()):
        return {}
    if not output or not _is_folder(output, ONE_RECORDING_SUFFIXES.values()):
        raise InputError(
            f"a file of {form} labels describes one recording; for several, name a folder with -o"
        )
    files = recording_paths(output, list(recordings), form)
    for name, path in files.items():
        if path.exists() and path.parent.resolve() == recordings[name].parent.resolve():
            raise InputError(f"{path}: may hold your own labels; name another folder with -o, or delete it")
    return files


def _pictures(plot: Path | None, names: Collection[str]) -> dict[str, Path]:
    if plot is None:
        return {}
    if plot.is_dir() or not plot.suffix:
        return {name: plot / f"{name}.png" for name in names}
    if plot.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"{plot}: --plot takes a folder, or a file ending in {', '.join(_PICTURE_SUFFIXES)}")
    if len(names) > 1:
        raise InputError(f"{plot}: a picture shows one recording; for several, name a folder with --plot")
    return dict.fromkeys(names, plot)


def search(model: Path, audio: list[Path], output: Path | None, form: str, plot: Path | None) -> bool:
    """Whether every recording was read whole."""
    keep_freed_memory()
    detector, recordings = Detector.load(model), Recordings(audio)
    if not recordings.paths:
        return False
    label_files, pictures = _label_files(output, form, recordings.paths), _pictures(plot, recordings.paths)
    outputs = [*(label_files.values() or filter(None, [output])), *pictures.values()]
    check_outputs(outputs, inputs=[model, *recordings.paths.values()], force=True)

    tables = []
    durations: dict[str, float] = {}
    for group in detector.score(recordings.read(detector.sample_rate)):
        tables.append(detector.events(group.scores()))
        durations |= group.durations
        if pictures:
            # With a read-only home folder it manages well, but says so at length.
            logging.getLogger("matplotlib").setLevel(logging.ERROR)
            from mrsed.detector.plot import plot_group

            plot_group(detector, group, tables[-1], recordings.paths, pictures)
    if not tables:
        return False

    events = pd.concat(tables, ignore_index=True)
    if output is None:
        typer.echo(format_events(events, durations, form, detector.sample_rate).encode(), nl=False)
    elif label_files:
        write_per_recording(output, events, durations, form, detector.sample_rate)
    else:
        write_text(output, format_events(events, durations, form, detector.sample_rate))
    searched = f"{len(durations)} of {len(recordings.paths)}"
    typer.echo(f"Recordings: {searched} ({clock(sum(durations.values()))}). Events: {len(events)}.", err=True)
    return not recordings.faults
