"""Writes a result's sidecar."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrsed.core.files import write_json
from mrsed.metrics.settings import evaluator_settings
from mrsed.results.sidecar import Sidecar
from mrsed.results.sources import Sources

_PACKAGES = ("mrsed", "snakemake", "torch", "numpy", "scipy", "pandas", "scaper", "sed_eval", "psds_eval")


def write_sidecar(result: Path, sources: Sources, **content: Any) -> Sidecar:
    """`content` holds the fields that only the result itself knows."""
    sidecar = Sidecar(
        title=sources.subject.title,
        corpus=sources.about,
        coverage=sources.coverage(),
        settings=sources.subject.settings,
        evaluators=evaluator_settings(),
        versions={"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        **content,
    )
    write_json(result.with_suffix(".json"), sidecar.model_dump(mode="json"))
    return sidecar
