"""Starts a job, with the arguments of `steps.run`. It imports next to nothing, as it may only have to wait.

If the run has a `workflow.preloader`, a job on one thread is handed to that. Any other job runs here.
"""

import json
import os
import runpy
import signal
import socket
import sys

ADDRESS_VARIABLE = "MRSED_PRELOADER"
RUNNER = "mrsed.workflow.steps.run"


def _hand_over(address: str) -> None:
    """Wait for the job and exit with its status. Return if the preloader has gone without starting it."""
    job = {"arguments": sys.argv, "environment": dict(os.environ)}
    with socket.socket(socket.AF_UNIX) as preloader, preloader.makefile() as replies:
        try:
            preloader.connect(address)
            socket.send_fds(preloader, [b"\0"], [0, 1, 2])
            preloader.sendall(f"{json.dumps(job)}\n".encode())
            if not replies.readline():
                return
        except OSError:
            return
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the job too, which then tidies up
        if (status := int(replies.readline() or 1)) < 0:
            sys.exit(f"The job was ended by a signal: {signal.strsignal(-status)}")
        sys.exit(status)


if __name__ == "__main__":
    # Libraries settle their number of threads when they are imported.
    if ADDRESS_VARIABLE in os.environ and os.environ.get("OMP_NUM_THREADS") == "1":
        _hand_over(os.environ[ADDRESS_VARIABLE])
    runpy.run_module(RUNNER, run_name="__main__")
