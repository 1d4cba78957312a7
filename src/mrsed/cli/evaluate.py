"""`mrsed evaluate`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrsed.cli.columns import aligned
from mrsed.core.imports import lasting_imports
from mrsed.errors import InputError
from mrsed.metrics.settings import COLLAR_SECONDS, OFFSET_FRACTION

if TYPE_CHECKING:
    from mrsed.metrics.evaluation import EventEvaluation


def evaluate(
    reference: Annotated[
        Path,
        typer.Argument(
            help="The true events: a table, or labels of Audacity, Raven, Praat or JAMS, or a folder."
        ),
    ],
    estimate: Annotated[
        Path | None, typer.Argument(help="The detected events, in any of the same forms.")
    ] = None,
    collar: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="How far an edge may be from the reference's, for event F1."),
    ] = COLLAR_SECONDS,
    offset_fraction: Annotated[
        float,
        typer.Option(metavar="SHARE", help="An offset may also be off by this share of the event's length."),
    ] = OFFSET_FRACTION,
    durations: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of filename and duration (seconds). PSDS needs it."),
    ] = None,
    operating_points: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder with the detections at each threshold, for PSDS."),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A folder with a table of frame scores a recording, for exact PSDS."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with scores from 0 to 1.")] = False,
) -> None:
    """Score detections against reference labels: F1, precision, recall, errors of timing, and PSDS."""
    if not (0 < collar < math.inf and 0 <= offset_fraction <= 1):
        raise InputError("--collar takes a number of seconds above 0, and --offset-fraction one from 0 to 1")
    if not (estimate or scores):
        raise InputError(
            "name the detections to score after the reference, or frame scores with --scores DIR"
        )
    if scores and operating_points:
        raise InputError("--scores and --operating-points each give PSDS; choose one of them")
    if (scores or operating_points) and not durations:
        raise InputError(
            "PSDS counts false positives an hour, so it needs the recordings' lengths: add --durations FILE, "
            "a table with the columns filename and duration (in seconds)"
        )
    with lasting_imports():
        from mrsed.metrics import evaluation
        from mrsed.metrics.reference import Reference

    truth = Reference(reference, durations)
    psds, mpauc = evaluation.evaluate_scores(truth, scores) if scores else ({}, None)
    summary: dict[str, Any] = {}
    blocks = []
    if estimate:
        point_paths = evaluation.operating_points(operating_points) if operating_points else []
        found, *points = truth.read_estimates([estimate, *point_paths])
        events = evaluation.evaluate_events(truth, found, collar, offset_fraction)
        summary |= events.summary()
        blocks += [_class_table(events), _timing(events, durations is not None)]
        psds = evaluation.evaluate_points(truth, points) if points else psds
    if psds:
        kind = "exact" if scores else "thresholded"
        summary |= {**psds, "psds_kind": kind}
        blocks.append([f"{name:<20}{value:.4f}  {kind}" for name, value in psds.items()])
    else:
        blocks.append(["Scores are in percent. PSDS needs --durations, and --scores or --operating-points."])
    if scores:
        summary["mpauc"] = mpauc
        blocks[-1].append(f"{'mpauc':<20}{'-' if mpauc is None else f'{mpauc:.4f}'}")
    for note in dict.fromkeys(truth.notes):
        typer.echo(f"Note: {note}", err=True)
    typer.echo(json.dumps(summary, indent=1) if as_json else "\n\n".join(map("\n".join, blocks)))


def _percents(*scores: float | None) -> list[str]:
    return ["-" if score is None else f"{100 * score:.1f}" for score in scores]


def _class_table(scores: "EventEvaluation") -> list[str]:
    event, segment, intersection = scores.event, scores.segment, scores.intersection
    precision, recall = scores.precision, scores.recall
    titles = ["event F1", "segment F1", "intersection F1", "precision", "recall"]
    rows = [["class", "reference", "detected", "matched", *titles]]
    for name, counts in event.counts.items():
        own = (
            event.f1[name],
            segment.f1[name],
            intersection.f1.get(name),
            precision.by_class[name],
            recall.by_class[name],
        )
        shown = name if name.isprintable() else repr(name)
        rows.append(
            [shown, *map(str, counts.values()), *(_percents(*own) if counts["Nref"] else "-" * len(own))]
        )
    macro = (event.macro_f1, segment.macro_f1, intersection.macro_f1 if intersection.f1 else None)
    rows.append(["macro", "", "", "", *_percents(*macro, precision.macro, recall.macro)])
    totals = (str(scores.total(count)) for count in ("Nref", "Nsys", "Ntp"))
    rows.append(
        ["micro", *totals, *_percents(event.micro_f1, segment.micro_f1, None, precision.micro, recall.micro)]
    )
    return aligned(rows)


def _timing(scores: "EventEvaluation", has_durations: bool) -> list[str]:
    edges, collar = scores.edges, f"{1000 * scores.collar:g} ms"
    if scores.offset_fraction:
        collar += f"; for offsets, {100 * scores.offset_fraction:g} % of the event's length if that is more"
    lines = {"Collar": collar}
    for title, bias, error in (
        ("Onsets", edges.onset_bias, edges.onset_error),
        ("Offsets", edges.offset_bias, edges.offset_error),
    ):
        if bias is not None and error is not None:
            lines[title] = (
                f"bias {1000 * bias:+.1f} ms, median error {1000 * error:.1f} ms (pairs: {edges.edge_pairs})"
            )
    if scores.frame_error is not None:
        span = "" if has_durations else " of the time up to each recording's last event"
        lines["Frame error"] = f"{100 * scores.frame_error:.2f} %{span}"
    if scores.edit_rate is not None:
        lines["Edit distance"] = (
            f"{scores.edit_distance}, or {100 * scores.edit_rate:.2f} % of the reference's events"
        )
    return [f"{title:<15}{text}" for title, text in lines.items()]
