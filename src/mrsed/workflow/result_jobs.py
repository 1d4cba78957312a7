"""Works out, from the plan and the catalogue, what the job of one table or figure is given."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.results.catalogue import Result
from mrsed.results.subject import Subject
from mrsed.workflow.plan import Member, Place, Plan

# A sidecar takes the threads from the trainings themselves.
_NOT_RESTED_ON = {"sites", "compare", "ablation", "sweep", "threads"}


def _systems(plan: Plan, experiment: str, result: Result) -> dict[str, Place]:
    """Return the systems that a result compares, by the name that it gives each."""
    chosen = plan.experiments[experiment]
    if result.across_experiments:
        return chosen.ablation_rows()
    names = list(dict.fromkeys(name for key in result.compares for name in getattr(chosen.compare, key)))
    return {name: Place(experiment, name) for name in (names[-1:] if result.last_system_only else names)}


def _members(plan: Plan, places: Mapping[str, Place]) -> list[tuple[str, Member]]:
    """List the models of those systems, each with the experiment that trains it."""
    found = ((each.experiment, member) for each in places.values() for member in plan.members(each.system))
    return list(dict.fromkeys(found))


def _needs_models(result: Result) -> bool:
    return bool(set(result.reads) - {"features"})


def _in_full(settings: Any) -> Any:
    return to_jsonable_python(settings, serialize_as_any=True)


def _settings(plan: Plan, experiment: str, result: Result, as_json: Callable[[Any], Any]) -> dict[str, Any]:
    """Gather only the settings that the result rests on, since a change to any of them remakes it."""

    def essentials(settings: Any) -> dict[str, Any]:
        return {key: value for key, value in as_json(settings).items() if key not in _NOT_RESTED_ON}

    chosen, places = plan.experiments[experiment], _systems(plan, experiment, result)
    systems = {name: plan.system(place.system) for name, place in places.items()}
    models = {name: plan.model(name) for system in systems.values() for name in system.members}
    settings: dict[str, Any] = {
        "corpus": essentials(plan.corpora[chosen.corpus]),
        "resolutions": {
            name: plan.resolutions[name] for each in models.values() if (name := each.resolution)
        },
    }
    recipes = [model.recipe for model in models.values() if model.recipe]
    if result.across_experiments:
        others = {place.experiment: plan.experiments[place.experiment] for place in places.values()}
        recipes += [each.recipe for each in others.values()]
        settings["rows"] = chosen.ablation
        settings["experiments"] = {name: essentials(each) for name, each in others.items()}
    if _needs_models(result):
        settings |= {
            "experiment": essentials(chosen),
            "recipe": plan.recipes[chosen.recipe],
            "recipes": {name: plan.recipes[name] for name in recipes},
            "models": {name: model for name, model in models.items() if name in plan.models},
            "systems": systems,
            "decoders": {system.decoder: plan.decoders[system.decoder] for system in systems.values()},
        }
    return {group: as_json(entries) for group, entries in settings.items() if entries}


def subject_of(
    plan: Plan, experiment: str, result: Result, as_json: Callable[[Any], Any] = _in_full
) -> Subject:
    """Describe a result to its job.

    A tracked param passes `departures` as `as_json`, so that a new setting at its default reruns nothing.
    """
    systems = _systems(plan, experiment, result)
    return Subject(
        title=result.title,
        split=result.splits[0] if result.splits else None,
        systems=tuple(systems),
        runs=plan.experiments[experiment].runs if _needs_models(result) and not result.first_run_only else 1,
        first_run_only=result.first_run_only,
        tuned_systems=tuple(
            name for name, place in systems.items() if plan.decoders[plan.system(place.system).decoder].tune
        ),
        settings=_settings(plan, experiment, result, as_json),
    )


def _wanted(plan: Plan, experiment: str, result: Result) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each input file's kind, the split, resolution or model that it belongs to, and its wildcards."""
    subject, places = subject_of(plan, experiment, result), _systems(plan, experiment, result)
    yield "about", "", {}
    if result.splits:
        yield "classes", "", {}

    runs = range(1, subject.runs + 1)
    trainings = [
        {"experiment": trainer, **member._asdict(), "run": run}
        for trainer, member in _members(plan, places)
        for run in runs
    ]
    rests_on: set[str] = set(result.splits)
    if _needs_models(result):
        rests_on |= {*TRAINING_SPLITS, *(["validation"] if subject.tuned_systems else [])}
        yield from (("provenance", "", each) for each in trainings)
    for split in sorted(rests_on):
        for kind in ("labels", "clips") if result.reads else ("labels",):
            yield kind, split, {"split": split}

    for kind in result.reads:
        if kind == "features":
            for resolution in dict.fromkeys(subject.extreme_resolutions()):
                yield kind, resolution, {"split": subject.split, "resolution": resolution}
        elif kind == "history":
            yield from ((kind, str(each["model"]), each) for each in trainings)
        elif kind == "timing":
            yield kind, result.splits[0], {"split": subject.split}
        else:
            for split in result.splits:
                for place in places.values():
                    yield from (
                        (kind, split, {"split": split, **place._asdict(), "run": run}) for run in runs
                    )


def inputs_of(
    plan: Plan, experiment: str, result: Result, patterns: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return a result's inputs, named as `Sources` expects. `patterns` has the path of each kind of file."""
    shared = {"experiment": experiment, "corpus": plan.experiments[experiment].corpus}
    inputs: dict[str, list[str]] = {}
    for kind, part, wildcards in _wanted(plan, experiment, result):
        name = f"{kind}_{part}" if part else kind
        inputs.setdefault(name, []).append(patterns[kind].format(**shared | wildcards))
    return inputs
