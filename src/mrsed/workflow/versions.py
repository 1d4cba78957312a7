"""The key of a step: what stands for its code when Snakemake decides whether to run it again.

versions.json gives each costly step, and each step before one, a version and the digest of its released
code. Code that matches has the version as its key, so a release reruns only the steps whose version it
raises. Any other code has its digest as its key, so an edit is never missed. To record the present code:

    python -m mrsed.workflow.versions [STEP_WHOSE_RESULTS_CHANGED...]
"""

import json
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from mrsed.core.digests import digest
from mrsed.core.files import read_json, write_json
from mrsed.errors import InputError
from mrsed.workflow.code import code_digest

VERSIONS = Path(__file__).with_suffix(".json")


@cache
def _released() -> dict[str, Any]:
    return read_json(VERSIONS)


def _planned(root: str) -> str:
    return f"MRSED_CODE_{digest(root)}"


def short_name(root: str) -> str:
    return root.replace(":", ".").rpartition(".")[2]


def key_of(root: str) -> str:
    """Return the key of a `module:function` or of a whole `module`."""
    released, code = _released().get(root), code_digest(root)
    if not released:
        return code
    return f"version {released['version']}" if code == released["digest"] else f"edited to {code}"


def announce_planned_code(root: str, modules: list[str]) -> None:
    """Tell the jobs of a step, through their environment, which code they were planned with."""
    planned = json.loads(os.environ.get(_planned(root), "{}"))
    os.environ[_planned(root)] = json.dumps(planned | {each: code_digest(each) for each in (root, *modules)})


def require_planned_code(root: str) -> None:
    """Stop a job whose code was edited after planning, or its result would be recorded as the old code's."""
    for each, planned in json.loads(os.environ.get(_planned(root), "{}")).items():
        if planned != code_digest(each):
            raise InputError(
                f"the code of {short_name(each)} changed after this run began; run the same command again"
            )


def record(raised: list[str]) -> None:
    """Take the present code as released, and raise the versions of the steps named."""
    if unknown := set(raised) - set(map(short_name, _released())):
        sys.exit(f"Error: {min(unknown)} is not one of {', '.join(map(short_name, _released()))}")
    entries = {
        root: {"version": entry["version"] + (short_name(root) in raised), "digest": code_digest(root)}
        for root, entry in _released().items()
    }
    write_json(VERSIONS, entries)


if __name__ == "__main__":
    record(sys.argv[1:])
