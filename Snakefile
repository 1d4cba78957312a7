# Multi-resolution sound event detection. docs/workflow.md lists the targets.

from pathlib import Path

from snakemake.utils import min_version

from mrsed.workflow.startup import plan_of_run
from mrsed.workflow.staleness import distrust_stale_results

min_version("9.27")
distrust_stale_results()

# Not a `configfile:`, which a workflow that uses this one as a module would skip.
DEFAULTS = Path(workflow.source_path("config.yaml"))
PLAN = plan_of_run(DEFAULTS, config, __name__, in_a_job=not workflow.is_main_process)


# First, and not a `default_target:`, which would take over a workflow that uses this one as a module.
rule all:
    input:
        "results/report.html",


include: "workflow/rules/common.smk"
include: "workflow/rules/desed.smk"
include: "workflow/rules/soundbank.smk"
include: "workflow/rules/folder.smk"
include: "workflow/rules/demo.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/systems.smk"
include: "workflow/rules/detector.smk"
include: "workflow/rules/results.smk"
