"""What the Snakefile does before it states a rule."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from snakemake.utils import update_config

from mrsed.core.digests import digest
from mrsed.core.files import write_text
from mrsed.errors import InputError
from mrsed.workflow.plan import Plan, load_plan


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


def _merged_plan(defaults: Path, overrides: Mapping[str, Any]) -> Plan:
    try:
        config = yaml.safe_load(defaults.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{defaults.name}: {error}") from None
    update_config(config, overrides)
    return load_plan(config)


@plain_errors()
def plan_of_run(defaults: Path, overrides: Mapping[str, Any], namespace: str, *, in_a_job: bool) -> Plan:
    """A cluster job reads the Snakefile again, perhaps days later, when the config may say something else.

    So the run leaves its plan in a file, which its jobs find through their environment.
    """
    variable = f"MRSED_PLAN_{namespace}"
    if in_a_job and variable in os.environ:
        return Plan.model_validate_json(Path(os.environ[variable]).read_bytes())
    plan = _merged_plan(defaults, overrides)
    text = plan.model_dump_json()
    path = Path(".snakemake/mrsed", f"plan-{digest(text)}.json").resolve()
    if not path.exists():
        write_text(path, text)
    os.environ[variable] = str(path)
    return plan
