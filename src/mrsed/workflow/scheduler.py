"""What a run settles before its first job: that its GPU works, and that SLURM's preemption cannot hang it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from mrsed.core.files import write_text
from mrsed.model.gpus import was_given_a_gpu

GPU_CHECK = shlex.join([sys.executable, "-m", "mrsed.model.device"])
_AWAY_FROM_THIS_GPU = re.compile(r"(--workflow-profile|--profile|--executor|-e)(=.*)?|(.*[:=])?gpu=0")

# A job that SLURM has requeued is pending again in squeue, whatever sacct still says of its last attempt.
_STATUS = """#!/bin/sh
said=$({tool} "$@") || exit
[ -z "$said" ] || printf '%s\\n' "$said" | while IFS= read -r line; do
    case $line in *"|PREEMPTED")
        case $({squeue} --noheader --states=all --format=%T --jobs="${{line%|*}}" 2>&1) in
        PREEMPTED | "" | *"Invalid job id"*) line="${{line%|*}}|CANCELLED" ;;
        esac
    esac
    printf '%s\\n' "$line"
done
"""


def require_working_gpu() -> None:
    """Stop the run if it was given a GPU that does not work. Each job checks again.

    Nothing is checked if the command line says that the jobs may run elsewhere or on the CPU.
    """
    if any(_AWAY_FROM_THIS_GPU.fullmatch(argument) for argument in sys.argv):
        return
    # The check has its own process, as a GPU in exclusive-process mode must be free again for the jobs.
    if was_given_a_gpu() and subprocess.run(shlex.split(GPU_CHECK)).returncode:
        sys.exit(1)


def retry_preempted_jobs(folder: Path) -> None:
    """The SLURM plugin waits for a PREEMPTED job for ever, though some partitions never run it again.

    So its two status commands are wrapped, to report such a job as CANCELLED, which it retries.
    """
    folder = folder.resolve()
    path = os.pathsep.join(each for each in os.get_exec_path() if each != str(folder))
    if not (squeue := shutil.which("squeue", path=path)):
        return
    for name in ("sacct", "squeue"):
        if tool := shutil.which(name, path=path):
            write_text(folder / name, _STATUS.format(tool=shlex.quote(tool), squeue=shlex.quote(squeue)))
            (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{path}"
