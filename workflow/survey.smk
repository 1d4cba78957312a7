# The workflow of `mrsed survey`, which leaves its plan in the work folder and runs this there.

import json
import shlex
import sys
from pathlib import Path

from mrsed.core.files import read_json
from mrsed.survey import store
from mrsed.workflow.resources import Needs, prediction
from mrsed.workflow.scheduler import retry_preempted_jobs

PLAN = store.Plan(*read_json(Path(store.PLAN)))


def needs(allowance):
    return {
        name: lambda wc, attempt, name=name: allowance.on_attempt(attempt)[name] for name in Needs._fields
    }


def command(step, inputs=()):
    """Return a param that gives the step runner's command line. Each of `inputs` names one file."""

    def line(wildcards, input, output):
        job = {
            "inputs": {name: [input[name]] for name in inputs},
            "outputs": {name: [path] for name, path in output.items()},
            "values": dict(wildcards.items()),
        }
        return shlex.join([sys.executable, "-m", "mrsed.workflow.steps.run", step, json.dumps(job)])

    return line


onstart:
    retry_preempted_jobs(Path("bin"))


rule tabulate:
    input:
        expand(store.SEARCHED, search=PLAN.search, shard=PLAN.pending),
    output:
        summary=store.SUMMARY,
    log:
        "tabulate.log",
    resources:
        **needs(Needs(mem_mb=4000 + len(PLAN.shard_of) / 20, runtime=20)),
    params:
        command=command(store.TABLES_STEP),
    shell:
        "{params.command} {log:q} {threads}"


# Paths hold digests of the detector, the code and the recordings, so a finished shard is never out of date.
rule search:
    input:
        listed=store.SHARD,
    output:
        events=store.EVENTS,
        searched=store.SEARCHED,
    log:
        store.LOG,
    threads: 2
    resources:
        **needs(prediction(hours=0)._replace(runtime=120, gpu=0)),
    params:
        command=command(store.SEARCH_STEP, ["listed"]),
    shell:
        "MRSED_GPU={resources.gpu} MRSED_GPU_MB={resources.gpu_mb} {params.command} {log:q} {threads}"
