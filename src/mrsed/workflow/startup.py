"""What the Snakefile does before it states a rule."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from mrsed.core.digests import digest
from mrsed.core.files import write_text
from mrsed.errors import InputError
from mrsed.workflow.config_files import check_named_configs, read_config
from mrsed.workflow.keeping import keep_models
from mrsed.workflow.plan import Plan, load_plan

STATE = Path(".snakemake/mrsed")
# Snakemake trusts a result that it has no record of, whatever has changed. That happens when .snakemake/ is
# lost, or a cluster job outlives its run. So every rule reads this empty file, which each run makes newer
# than all results. A record holds its checksum, and then it counts as unchanged.
UNRECORDED = str(STATE / "results-without-a-record-are-made-again")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Stop with the message alone.

    Snakemake would add a traceback to an exception, or take it to mean that an old file needs no job.
    """
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def in_a_job() -> bool:
    """Tell whether this Snakemake was started by another, to run some of its jobs."""
    return "--target-jobs" in sys.argv


def is_dry_run() -> bool:
    """Snakemake takes any start of `--dry-run`, and `-n` joined to other options, as in `-npc1`."""
    return any(re.fullmatch(r"--dry(-?r?u?n?)|-[Ffkpt]*n\S*", argument) for argument in sys.argv)


@plain_errors()
def plan_of_run(defaults: Path, overrides: Mapping[str, Any], namespace: str) -> Plan:
    """A cluster job reads the Snakefile again, perhaps days later, when the config may say something else.

    So the run leaves its plan in a file, which its jobs find through their environment.
    """
    variable = f"MRSED_PLAN_{namespace}"
    if in_a_job() and variable in os.environ:
        return Plan.model_validate_json(Path(os.environ[variable]).read_bytes())
    check_named_configs()
    config = read_config(defaults, defaults.name)
    update_config(config, overrides)
    text = load_plan(config).model_dump_json(serialize_as_any=True)
    path = (STATE / f"plan-{digest(text)}.json").resolve()
    if not path.exists():
        write_text(path, text)
    os.environ[variable] = str(path)
    Path(UNRECORDED).touch()
    if not is_dry_run():
        keep_models(STATE / "models.json")
    return Plan.model_validate_json(text)  # as its jobs read it, so that they write the same bytes
