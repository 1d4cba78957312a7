"""From the plan and the catalogue to what the job of one table or figure is given."""

from collections.abc import Iterator, Mapping
from typing import Any

from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.results.catalogue import Result
from mrsed.results.subject import Subject
from mrsed.workflow.plan import Place, Plan


def _systems(plan: Plan, experiment: str, result: Result) -> dict[str, Place]:
    """By the name that the result gives each."""
    chosen = plan.experiments[experiment]
    if result.across_experiments:
        return chosen.ablation_rows()
    names = list(dict.fromkeys(name for key in result.compares for name in getattr(chosen.compare, key)))
    return {name: Place(experiment, name) for name in (names[-1:] if result.last_system_only else names)}


def _needs_models(result: Result) -> bool:
    return bool(set(result.reads) - {"features"})


def _settings(plan: Plan, experiment: str, result: Result) -> dict[str, Any]:
    """Only what the result rests on, since a change to any of it makes the result again."""
    chosen = plan.experiments[experiment]
    places = _systems(plan, experiment, result)
    systems = {name: plan.system(place.system) for name, place in places.items()}
    settings: dict[str, Any] = {
        "corpus": plan.corpora[chosen.corpus].model_dump(mode="json", exclude={"sites"})
    }
    if systems:
        members = (name for system in systems.values() for name in system.members)
        settings["resolutions"] = {name: plan.resolutions[name].model_dump() for name in members}
    if _needs_models(result):
        settings |= {
            "experiment": chosen.model_dump(exclude={"compare", "ablation"}),
            "recipe": plan.recipes[chosen.recipe],
            "systems": systems,
            "decoders": {system.decoder: plan.decoders[system.decoder] for system in systems.values()},
        }
    if result.across_experiments:
        others = {place.experiment: plan.experiments[place.experiment] for place in places.values()}
        settings |= {
            "rows": chosen.ablation,
            "experiments": {
                name: each.model_dump(include={"recipe", "seed", "threads"}) for name, each in others.items()
            },
            "recipes": {each.recipe: plan.recipes[each.recipe] for each in others.values()},
        }
    return settings


def subject_of(plan: Plan, experiment: str, result: Result) -> Subject:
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
        settings=_settings(plan, experiment, result),
    )


def _wanted(plan: Plan, experiment: str, result: Result) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each file's kind, the split or resolution that it is of, and its wildcards."""
    subject = subject_of(plan, experiment, result)
    yield "about", "", {}
    if result.splits:
        yield "classes", "", {}

    rests_on: set[str] = set(result.splits)
    if _needs_models(result):
        rests_on |= {*TRAINING_SPLITS, *(["validation"] if subject.tuned_systems else [])}
    for split in sorted(rests_on):
        for kind in ("labels", "clips") if result.reads else ("labels",):
            yield kind, split, {"split": split}

    runs = range(1, subject.runs + 1)
    for kind in result.reads:
        if kind == "features":
            for resolution in dict.fromkeys(subject.extreme_resolutions()):
                yield kind, resolution, {"split": subject.split, "resolution": resolution}
        elif kind == "history":
            members = dict.fromkeys(member for name in subject.systems for member in plan.members(name))
            yield from (
                (kind, each.resolution, {**each._asdict(), "run": run}) for each in members for run in runs
            )
        elif kind == "timing":
            yield kind, result.splits[0], {"split": subject.split}
        else:
            for split in result.splits:
                for place in _systems(plan, experiment, result).values():
                    yield from (
                        (kind, split, {"split": split, **place._asdict(), "run": run}) for run in runs
                    )


def inputs_of(
    plan: Plan, experiment: str, result: Result, patterns: Mapping[str, str]
) -> dict[str, list[str]]:
    """Named as `Sources` expects. `patterns` holds the path of each kind of file."""
    shared = {"experiment": experiment, "corpus": plan.experiments[experiment].corpus}
    inputs: dict[str, list[str]] = {}
    for kind, part, wildcards in _wanted(plan, experiment, result):
        name = f"{kind}_{part}" if part else kind
        inputs.setdefault(name, []).append(patterns[kind].format(**shared | wildcards))
    return inputs
