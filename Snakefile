"""Multi-resolution sound event detection. docs/workflow.md lists the targets."""

from pathlib import Path

import yaml
from snakemake.utils import min_version, update_config

from mrsed.errors import InputError
from mrsed.plan import load_plan

min_version("9.27")

# Not a `configfile:`, which a workflow that uses this one as a module would skip.
settings = yaml.safe_load(Path(workflow.source_path("config.yaml")).read_bytes())
update_config(settings, config)
try:
    PLAN = load_plan(settings)
except InputError as error:
    raise WorkflowError(str(error)) from None


include: "workflow/rules/common.smk"
include: "workflow/rules/desed.smk"
include: "workflow/rules/soundbank.smk"
include: "workflow/rules/folder.smk"
include: "workflow/rules/demo.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/systems.smk"
include: "workflow/rules/detector.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        "results/report.html",
