"""Ties each rule to its step, and gives each job the lineage of its inputs as a param.

Snakemake looks only one job back, and keeps whatever lies after a missing file. So after a change and a
failed job it would find nothing to do. A file's lineage is a digest of the tracked params of the job that
makes it, which include the lineage of that job's inputs. A change therefore reaches every later job at once.
"""

import inspect
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from snakemake.exceptions import WorkflowError

from mrsed.core.digests import digest
from mrsed.core.settings import departures
from mrsed.workflow.startup import in_a_job, plain_errors
from mrsed.workflow.versions import announce_planned_code, key_of

RUN = "{params.command} {log:q} {threads}"  # the shell command of every rule


class Untracked(NamedTuple):
    """A value that the step gets, but whose change reruns nothing."""

    value: Callable[[Any], Any]


class _Wildcards(dict[str, str]):
    __getattr__ = dict.__getitem__


def _evaluated(value: Any, wildcards: Any) -> Any:
    if isinstance(value, Untracked):
        return value.value(wildcards)
    if callable(value):
        return value(wildcards)
    return value.format(**dict(wildcards.items())) if isinstance(value, str) else value


def _paths(value: Any, wildcards: Any) -> Iterator[str]:
    """Yield the paths of one input, which is a pattern, a function, or a collection of those."""
    if callable(value):
        value = value(wildcards)
    if not isinstance(value, str):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths(each, wildcards)
    elif "ancient" not in getattr(value, "flags", ()):
        yield value.format(**dict(wildcards.items()))


def _named(files: Any) -> dict[str, list[str]]:
    return {name: [paths] if isinstance(paths, str) else list(paths) for name, paths in files.items()}


class Steps:
    """Reads the rules through Snakemake's `rules`, so that each dependency is stated once, in its rule."""

    def __init__(self, rules: Any) -> None:
        self._rules = rules
        self._rule_names: list[str] = []
        self.unmade: set[str] = set()  # the rules that have yet to make an output that the targets rest on
        self._of_file, self._of_job = cache(self._file_lineage), cache(self._job_lineage)

    def __call__(
        self,
        step: str,
        /,
        *,
        rule: str = "",
        key: str | None = None,
        modules: Callable[[Any], list[str]] = lambda _: [],
        **values: Any,
    ) -> dict[str, Any]:
        """Return the params of the rule that runs `STAGE.FUNCTION` of `mrsed.workflow.steps`.

        The rule has the function's name unless `rule` gives another. `modules` lists any code that the
        step finds by name. A `key` replaces the key that would be worked out from the step's code.
        Each of the `values` is a constant or a function of the wildcards. It is passed to the step, and
        a change to it reruns the job.
        """
        stage, _, function = step.partition(".")
        root, rule = f"mrsed.workflow.steps.{stage}:{function}", rule or function
        self._rule_names.append(rule)

        @plain_errors()
        def code(wildcards: Any) -> str:
            if not in_a_job():
                announce_planned_code(root, modules(wildcards))
            others = (f"{module.rpartition('.')[2]} {key_of(module)}" for module in modules(wildcards))
            return ", ".join([key_of(root), *others]) if key is None else key

        # Snakemake does not track a param that takes `input` or `output`, so Python may move.
        def command(wildcards: Any, input: Any, output: Any) -> str:
            if not all(map(os.path.exists, output)):
                self.unmade.add(rule)
            given = dict(wildcards.items()) | {"code": code(wildcards)}
            given |= {name: _evaluated(value, wildcards) for name, value in values.items()}
            job = {"inputs": _named(input), "outputs": _named(output), "values": given}
            text = json.dumps(to_jsonable_python(job, serialize_as_any=True))
            return shlex.join([sys.executable, "-m", "mrsed.workflow.steps.enter", root, text])

        def tracked(value: Any) -> Callable[[Any], str]:
            return lambda wildcards: json.dumps(departures(_evaluated(value, wildcards)), sort_keys=True)

        return {
            "command": command,
            "code": lambda wildcards: f"the code of {function} is {code(wildcards)}",  # a dry run shows this
            "lineage": lambda wildcards: self._of_inputs(rule, wildcards),
            **{name: tracked(value) for name, value in values.items() if not isinstance(value, Untracked)},
        }

    def _of_inputs(self, rule: str, wildcards: Any) -> str:
        if in_a_job():  # a job keeps no records, so it need not read users' files again
            return ""
        inputs = _paths(getattr(self._rules, rule).input, wildcards)
        return f"the inputs descend from {digest([self._of_file(path) for path in inputs])}"

    @cached_property
    def _makers(self) -> list[tuple[re.Pattern[str], str]]:
        """Pair the pattern of each output with its rule. Patterns with fewer wildcards come first."""
        makers = []
        for rule in self._rule_names:
            # A workflow that uses this one as a module may have left the rule out.
            with suppress(WorkflowError):
                # The outputs are read from the rule itself, because `rules` strips their constraints.
                makers += [(output.regex(), rule) for output in getattr(self._rules, rule).rule.output]
        return sorted(makers, key=lambda maker: len(maker[0].groupindex))

    def _file_lineage(self, path: str) -> str:
        for pattern, rule in self._makers:
            if match := pattern.fullmatch(path):
                return self._of_job(rule, **match.groupdict())
        return ""

    def _job_lineage(self, rule: str, /, **wildcards: str) -> str:
        params = {
            name: _evaluated(param, _Wildcards(wildcards))
            for name, param in getattr(self._rules, rule).params.items()
            if not callable(param) or len(inspect.signature(param).parameters) == 1
        }
        return digest([rule, wildcards, params])
