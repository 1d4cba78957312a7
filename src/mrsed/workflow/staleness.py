"""Closes the gaps through which Snakemake 9 would call an old result up to date.

It keeps what lies after a missing file, and records a failed job as done. So after a change and a failure
it finds nothing to do. It also ignores a rebuilt input whose bytes are the same, though a list of clips
stays the same when the audio in it changes. One rule answers both: a job is stale if Snakemake has
worked on one of its inputs since it ran. Snakemake has no hook for this, so two methods are wrapped.
"""

import math
from typing import Any

from snakemake.dag import DAG
from snakemake.persistence import PersistenceBase

_check_incomplete, _finished = DAG.check_incomplete, PersistenceBase.finished


def _is_ours(job: Any) -> bool:
    """A workflow that uses this one as a module keeps Snakemake's ways for its own rules."""
    return "PLAN" in job.rule.module_globals


def _last_run(dag: Any, file: str) -> float:
    """From Snakemake's records, which a touch does not change. Infinite if there is none."""
    record = dag.workflow.persistence.metadata(file)
    return max(record.starttime or 0, record.endtime or 0) if record else math.inf


async def _is_stale(dag: Any, job: Any) -> bool:
    ran = max((_last_run(dag, file) for file in job.output), default=math.inf)
    if ran == math.inf:
        # Nothing says what such a file was made from.
        return any([await file.exists() for file in job.output])
    made = {file for files in dag.dependencies[job].values() for file in files}
    return any(_last_run(dag, file) > ran for file in job.input if file in made and not file.is_ancient)


async def _force_stale_jobs(dag: Any) -> None:
    await _check_incomplete(dag)
    if dag.workflow.is_main_process:
        for job in filter(_is_ours, dag.jobs):
            if await _is_stale(dag, job):
                dag.forcefiles.update(job.output)


async def _finish_only_with_a_record(persistence: Any, job: Any) -> None:
    """A cluster job writes no record, so it must stay incomplete if it outlives the run that sent it."""
    workflow = job.dag.workflow
    if workflow.is_main_process or workflow.remote_execution_settings.immediate_submit or not _is_ours(job):
        await _finished(persistence, job)


def distrust_stale_results() -> None:
    DAG.check_incomplete = _force_stale_jobs
    PersistenceBase.finished = _finish_only_with_a_record
