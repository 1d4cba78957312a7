"""`mrsed export`."""

from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.detect import Model
from mrsed.core.outputs import check_outputs


def export(
    model: Model,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
) -> None:
    """Write a detector as ONNX, from a waveform of any length to frame scores."""
    from mrsed.detector.detector import Detector
    from mrsed.detector.onnx_model import write_onnx
    from mrsed.model.device import Device

    check_outputs([output], inputs=[model])
    detector = Detector.load(model, Device())
    write_onnx(detector, output)
    typer.echo(
        f"Wrote {output}: `waveform` (samples, mono at {detector.sample_rate} Hz)"
        f" to `scores` (frames of {detector.frame_seconds:g} s, {len(detector.classes)} classes).",
        err=True,
    )
