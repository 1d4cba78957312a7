"""Builds a table with the `build` function of a module, and prints it."""

from importlib import import_module
from pathlib import Path

import pandas as pd
from pydantic import Json

from mrsed.core.tsv import write_tsv
from mrsed.results.provenance import write_sidecar
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.subject import Subject
from mrsed.results.tables.show import readable
from mrsed.results.tables.table import Table
from mrsed.workflow.steps.run import log, run


def main(module: str, subject: Subject, inputs: Json[dict[str, list[Path]]], output: Path) -> None:
    sources = Sources(subject, inputs)
    try:
        sources.require_events()
        table: Table = import_module(f"mrsed.results.{module}").build(sources)
    except LeftOut as reason:
        write_tsv(output, pd.DataFrame(columns=["row"]))
        write_sidecar(output, sources, left_out=str(reason))
    else:
        write_tsv(output, table.cells, table.decimals)
        runs = {
            name: values.astype(object).where(values.notna(), None).to_numpy().tolist()
            for name, values in table.runs.items()
        }
        write_sidecar(output, sources, caption=table.caption, runs=runs)
    log.info("%s\n%s", output, readable(output))


if __name__ == "__main__":
    run(main)
