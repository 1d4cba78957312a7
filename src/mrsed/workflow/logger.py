"""A Snakemake logger plugin that reports jobs, and the lines of their logs, to `workflow.follow`.

    python -m mrsed.workflow.logger SNAKEMAKE_ARGUMENTS

Snakemake looks for plugins only among top-level packages, so this program registers itself and then starts
Snakemake. Standard output carries nothing but the reports, each a line of JSON.
"""

import json
import os
import re
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from logging import LogRecord
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

_POLL_SECONDS = 0.5
_FAULT = re.compile(r"^(Error: |(?=Unexpected error))", re.MULTILINE)  # as `steps.run` logs one


@dataclass
class _Job:
    rule: str
    wildcards: dict[str, str]
    files: list[str]
    logs: list[str]
    reported: int = 0  # characters of its log

    def log_text(self) -> str:
        """Return the whole lines that the log has so far. The job may not have begun it."""
        with suppress(OSError, IndexError):
            text = Path(self.logs[0]).read_text("utf-8", "replace")
            return text[: text.rfind("\n") + 1]
        return ""


class LogHandler(LogHandlerBase):
    # Snakemake's usual output goes on, to standard error.
    writes_to_stream = writes_to_file = has_formatter = needs_rulegraph = False
    has_filter = True
    channel: TextIO

    def __post_init__(self) -> None:
        self._running: dict[int, _Job] = {}
        threading.Thread(target=self._poll, daemon=True).start()

    def _report(self, what: str, job: _Job, text: str = "") -> None:
        with suppress(BrokenPipeError):  # the command was killed, but its work is still of use
            print(json.dumps([what, job.rule, job.wildcards, job.files, text]), file=self.channel, flush=True)

    def _report_log(self, job: _Job) -> None:
        text = _FAULT.split(job.log_text())[0]
        for line in text[job.reported :].splitlines():
            self._report("said", job, line)
        job.reported = max(job.reported, len(text))

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            assert self.lock
            with self.lock:  # `emit` is called with it held
                for job in self._running.values():
                    self._report_log(job)

    def emit(self, record: LogRecord) -> None:
        fields: dict[str, Any] = vars(record)
        if (event := fields.get("event")) == LogEvent.JOB_INFO:
            files = [*fields["output"], *fields["log"]]
            job = _Job(fields["rule_name"], dict(fields["wildcards"]), files, list(fields["log"]))
            self._running[fields["jobid"]] = job
            self._report("started", job)
        elif event == LogEvent.JOB_FINISHED and fields["job_id"] in self._running:
            self._report_log(job := self._running.pop(fields["job_id"]))
            self._report("finished", job)
        elif event == LogEvent.JOB_ERROR and fields["jobid"] in self._running:
            self._report_log(job := self._running.pop(fields["jobid"]))
            _, *fault = _FAULT.split(job.log_text(), maxsplit=1)
            self._report("failed", job, fault[-1].rstrip() if fault else "")


def main(arguments: list[str]) -> None:
    from snakemake.cli import main as snakemake

    LogHandler.channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_mrsed", sys.modules[__name__])
    # Unlike Snakemake's own lock, this one ends with the process, however that dies.
    try:
        lock = FileLock(".snakemake/running.lock").acquire(blocking=False)
    except Timeout:
        sys.exit(f"an earlier run is still going in {Path.cwd()}")
    with lock:
        snakemake(["--logger=mrsed", "--nolock", "--nocolor", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
