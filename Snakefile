# Multi-resolution sound event detection. docs/workflow.md lists the targets.

from pathlib import Path

from snakemake.utils import min_version

from mrsed.workflow.startup import plan_of_run

min_version("9.27")

# The defaults are not a `configfile:`, which a workflow that uses this one as a module would skip.
PLAN = plan_of_run(Path(workflow.source_path("config.yaml")), config, __name__)


# This rule comes first, since a `default_target:` would take over a workflow that uses this one as a module.
rule all:
    input:
        "results/report.html",


include: "workflow/rules/common.smk"
include: "workflow/rules/scheduler.smk"
include: "workflow/rules/desed.smk"
include: "workflow/rules/soundbank.smk"
include: "workflow/rules/folder.smk"
include: "workflow/rules/listed.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/systems.smk"
include: "workflow/rules/results.smk"
