"""The report: every table and figure of an experiment in one offline page."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import yaml

from mrsed.corpora.settings import SPLITS
from mrsed.results.catalogue import reported
from mrsed.results.report.published import PUBLISHED, REMARKS, TECHNICAL_REPORT, Published
from mrsed.results.sidecar import Coverage, Sidecar, corpus_heading, read_sidecar
from mrsed.results.tables.show import read_cells

_FIRST_SECTIONS = ("Fusion", "Resolutions", "Thresholds", "Overlap", "Data")


@dataclass(frozen=True)
class Cell:
    text: str
    published: Published | None
    is_outside: bool


def _outside(published: Published, runs: list[float | None]) -> bool:
    """Tell whether a published value lies outside the range of two or more runs, rounded as it is."""
    decimals = len(published.value.partition(".")[2])
    values = [round(value, decimals) for value in runs if value is not None]
    return len(values) > 1 and not min(values) <= float(published.value) <= max(values)


def _table(path: Path, sidecar: Sidecar) -> dict[str, Any]:
    cells = read_cells(path)
    known = PUBLISHED.get(path.stem, {}) if sidecar.corpus.is_desed else {}

    def cell(place: int, column: str) -> Cell:
        published = known.get((cells.index[place], column))
        values = [run[place] for run in sidecar.runs.get(column, [])]
        return Cell(cells[column].iloc[place], published, bool(published and _outside(published, values)))

    return {
        "header": [cells.index.name, *cells.columns],
        "rows": [(name, [cell(place, column) for column in cells]) for place, name in enumerate(cells.index)],
        "remark": REMARKS.get(path.stem) if known else None,
    }


def _item(path: Path, sidecar: Sidecar) -> dict[str, Any]:
    item: dict[str, Any] = {"name": path.stem, "file": path.name, "sidecar": sidecar}
    if sidecar.left_out:
        return item
    if path.suffix == ".tsv":
        return item | {"table": _table(path, sidecar)}
    return item | {"image": base64.b64encode(path.read_bytes()).decode()}


def _least_coverage(sidecars: list[Sidecar]) -> dict[str, Coverage]:
    """Return each split's audio at hand. Results that need only labels count every clip, so state more."""
    stated = [item for sidecar in sidecars for item in sidecar.coverage.items()]
    least = dict(sorted(stated, key=lambda item: -item[1].clips))
    return {split: least[split] for split in SPLITS if split in least}


def render(experiment: str, paths: Mapping[str, Path]) -> str:
    """`paths` holds each result of the catalogue by its name."""
    sidecars = {name: read_sidecar(path) for name, path in paths.items()}
    settings: dict[str, dict[str, Any]] = {}
    versions: dict[str, set[str]] = {}
    for sidecar in sidecars.values():
        for group, entries in sidecar.settings.items():
            settings.setdefault(group, {}).update(entries)
        for package, version in sidecar.versions.items():
            versions.setdefault(package, set()).add(version)
    sections: dict[str, list[dict[str, Any]]] = {title: [] for title in _FIRST_SECTIONS}
    for name, result in reported().items():
        sections.setdefault(result.section, []).append(_item(paths[name], sidecars[name]))
    trainings = {
        " in ".join(each[key] for key in ("device", "precision") if key in each)
        for sidecar in sidecars.values()
        for each in sidecar.trainings
    }
    first = next(iter(sidecars.values()))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mrsed.results.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["yaml"] = lambda value: yaml.safe_dump(
        value, default_flow_style=None, sort_keys=False, allow_unicode=True
    )
    return environment.get_template("page.html").render(
        experiment=experiment,
        heading=corpus_heading(first.corpus),
        corpus=first.corpus,
        coverage=_least_coverage(list(sidecars.values())),
        sections=sections,
        technical_report=TECHNICAL_REPORT,
        trainings=trainings,
        settings=settings | {"evaluators": first.evaluators},
        versions=versions,
    )
