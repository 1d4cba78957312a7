"""`mrsed review`."""

import os
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.detect import DeviceName, Model, Networks, Thresholds, parse_thresholds
from mrsed.core.imports import lasting_imports
from mrsed.errors import InputError


def review(
    model: Model,
    audio: Annotated[list[Path], typer.Argument(help="Audio or video files, or folders of them.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="VERDICTS", help="A .tsv or .csv file, to start or to add to."
        ),
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any that is free.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
    threshold: Thresholds = None,
    device: DeviceName = "auto",
    network: Networks = None,
) -> None:
    """Check detections by eye and ear in a browser, to measure a detector and to improve it.

    Each verdict is saved at once. Stop with Ctrl-C; the same command carries on.
    """
    thresholds = parse_thresholds(threshold or [])
    with lasting_imports():
        import webbrowser

        from mrsed.core.outputs import check_outputs
        from mrsed.detector.detector import Detector
        from mrsed.detector.recordings import STANDARD_STREAM, Recordings
        from mrsed.model.device import keep_freed_memory
        from mrsed.review.detections import find_detections
        from mrsed.review.server import listen, make_app, serve
        from mrsed.review.session import Session
        from mrsed.review.verdicts import VerdictFile

    for path in audio:
        if path == STANDARD_STREAM or path.is_fifo():
            raise InputError(f"{path}: is a pipe, and verdicts need a recording to refer to; save it first")
    keep_freed_memory()
    detector, say = Detector.load(model, device, network or ()), partial(typer.echo, err=True)
    for each in thresholds:
        detector = detector.with_threshold(each)
    recordings = Recordings(audio, say)
    check_outputs([output], [model, *recordings.paths.values()], force=True)  # `VerdictFile` knows its own
    file = VerdictFile(output)
    with file.locked(), listen(port) as listener:
        if not (found := find_detections(detector, model, recordings, file.memo)):
            raise typer.Exit(1)
        session = Session(
            found, {name: detector.decoder.rules[name].threshold for name in detector.classes}, file
        )
        say(f"Recordings: {len(found)}. Detections: {len(session.detections)}.")
        if len(session.detections):
            server, address = serve(make_app(session, detector.sample_rate, detector.frame_seconds), listener)
            typer.echo(address)
            say(f"Open that address to review them. Verdicts go to {output} at once. Stop with Ctrl-C.")
            # Without a display, Linux would start a text browser in this terminal.
            if browser and (
                sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
            ):
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.serve_forever()
        else:
            say("There is nothing to review. A lower --threshold finds more.")
    if recordings.faults:
        raise typer.Exit(1)
