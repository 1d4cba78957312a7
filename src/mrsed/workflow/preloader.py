"""Imports PyTorch once for a whole run on this machine, and forks a process for each job.

The import takes longer than many jobs do. Only libraries are shared: each job still imports mrsed itself,
so it sees the same code as it would alone. A job gets here through `steps.enter`.
"""

import atexit
import gc
import json
import multiprocessing
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from mrsed.workflow.steps.enter import ADDRESS_VARIABLE, RUNNER

_STEPS_WITH_TORCH = "mrsed.workflow.steps.models:"
_LIBRARIES = (
    "torch",
    "pandas",
    "h5py",
    "scipy.ndimage",
    "scipy.sparse.csgraph",
    "pydantic.main",
    "soundfile",
)
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def start_preloader() -> None:
    """Start a preloader that ends when this process does. Forking these libraries is safe only on Linux."""
    if sys.platform != "linux":
        return
    address = Path(tempfile.mkdtemp(prefix="mrsed-"), "jobs")  # which other users cannot enter
    try:
        listener = socket.create_server(str(address), family=socket.AF_UNIX)
    except OSError:  # the path is too long for a socket, so each job will run alone
        address.parent.rmdir()
        return
    with listener:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            env=os.environ | _ONE_THREAD,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    atexit.register(server.communicate)
    os.environ[ADDRESS_VARIABLE] = str(address)


def _work(job: dict[str, Any], streams: list[int], on_interrupt: Any) -> None:
    signal.signal(signal.SIGINT, on_interrupt)
    gc.enable()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.environ.clear()
    os.environ.update(job["environment"])
    tempfile.tempdir, sys.argv = None, job["arguments"]  # the job may have its own TMPDIR
    runpy.run_module(RUNNER, run_name="__main__")


def _attend(listener: socket.socket, caller: socket.socket, *work: Any) -> None:
    """The job and its caller end together, so that Snakemake can take one for the other."""
    listener.close()
    caller.sendall(b"started\n")
    (worker := multiprocessing.Process(target=_work, args=work)).start()
    if caller in wait([caller, worker.sentinel]):
        worker.kill()
    worker.join()
    caller.sendall(f"{worker.exitcode}\n".encode())


def _serve(listener: socket.socket) -> None:
    multiprocessing.set_start_method("fork")
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    while wait([sys.stdin.fileno(), listener]) == [listener]:
        with listener.accept()[0] as caller, caller.makefile() as request:
            _, streams, _, _ = socket.recv_fds(caller, 1, 3)
            job = json.loads(request.readline())
            if job["arguments"][1].startswith(_STEPS_WITH_TORCH):
                for name in _LIBRARIES:
                    import_module(name)
                gc.freeze()
            multiprocessing.Process(
                target=_attend, args=(listener, caller, job, streams, on_interrupt)
            ).start()
        for stream in streams:
            os.close(stream)


if __name__ == "__main__":
    _listener = socket.socket(fileno=int(sys.argv[1]))
    gc.disable()
    try:
        _serve(_listener)
    finally:
        shutil.rmtree(Path(_listener.getsockname()).parent)
        multiprocessing.active_children()  # so that the finished jobs count in the run's CPU time
        os._exit(0)  # without waiting for jobs that outlive the run
