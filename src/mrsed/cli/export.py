"""`mrsed export`."""

from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.detect import Force, Model, Networks
from mrsed.core.outputs import check_outputs, own_output


def export(
    model: Model,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    network: Networks = None,
    force: Force = False,
) -> None:
    """Write a detector as ONNX, from a waveform of any length to frame scores."""
    from mrsed.detector.detector import Detector
    from mrsed.detector.onnx_model import write_onnx

    check_outputs([output], inputs=[model], force=force)
    detector = Detector.load(model, "cpu", network or ())
    with own_output(output, force) as target:
        write_onnx(detector, target)
    typer.echo(
        f"Wrote {output}: `waveform` (samples, mono at {detector.sample_rate} Hz)"
        f" to `scores` (frames of {detector.frame_seconds:g} s, {len(detector.classes)} classes).",
        err=True,
    )
