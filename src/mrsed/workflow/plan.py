"""The workflow's config, checked as a whole, and what each job takes from it."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from mrsed.core.digests import digest
from mrsed.core.kinds import is_foreign, settings_of_kind
from mrsed.core.settings import Settings, departures, naming
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.settings import CorpusSettings
from mrsed.corpora.synthesis.settings import SoundbankCorpus
from mrsed.decoding.settings import DecoderSettings, Fusion, Rule
from mrsed.errors import InputError
from mrsed.features.settings import FrontEnd, Resolution
from mrsed.model.architecture import Kind, architecture_class
from mrsed.model.settings import NetworkSettings
from mrsed.results.tables.settings import Comparisons
from mrsed.training.recipe import Recipe, Training
from mrsed.workflow.sweeps import Sweep, with_sweeps

SHARED_FOLDERS = ("corpora", "soundbanks")  # beside the experiments' own, in results/


def _not_a_shared_folder(name: str) -> str:
    if name in SHARED_FOLDERS:
        raise ValueError(f"results/{name} has another use")
    return name


def _corpus_of_kind(given: Any) -> Any:
    """Three kinds have rules of their own. Any other only lists its recordings, and is one file."""
    with_rules: dict[str, type[CorpusSettings]]
    with_rules = {"desed": DesedCorpus, "folder": FolderCorpus, "soundbank": SoundbankCorpus}
    if isinstance(given, dict) and str(given.get("kind")) in with_rules:
        return with_rules[given["kind"]].model_validate(given)
    from mrsed.corpora.listed import ListedCorpus  # imports pandas

    return settings_of_kind(given, "mrsed.corpora", ListedCorpus, others=with_rules)  # type: ignore[type-abstract]


# Names become folders.
Name = Annotated[str, Field(pattern=r"^\w[\w+-]*$")]
Corpus = Annotated[CorpusSettings, BeforeValidator(_corpus_of_kind)]


class Model(Settings):
    """A recipe at a resolution, or a file."""

    resolution: Name | None = None
    recipe: Name | None = None  # by default the experiment's
    holds_out: NonNegativeInt = 0  # the fold of the corpus that it never hears
    file: str | None = None  # a model.pt that was trained elsewhere
    network: Kind | None = None  # of that file, which may import a class only if it is named here

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        is_trained = any((self.resolution, self.recipe, self.holds_out))
        if not (self.resolution or self.file) or (is_trained and (self.file or self.network)):
            raise ValueError("give either a resolution, with any recipe and holds_out, or a file")
        return self


class System(Settings):
    members: Annotated[tuple[Name, ...], Field(min_length=1)]  # models; a repeat is trained with another seed
    decoder: Name = "paper"
    fusion: Fusion = Fusion()

    @model_validator(mode="after")
    def _weighs_each_member(self) -> Self:
        self.fusion.weights_of(len(self.members))
        return self


class Place(NamedTuple):
    experiment: str
    system: str


class Experiment(Settings):
    corpus: Name
    recipe: Name = "paper"
    runs: Annotated[int, Field(ge=1, le=1000)] = 1
    seed: NonNegativeInt = 0
    # Of each training. Their number changes the order of sums, so it is a setting and not left to --cores.
    threads: PositiveInt = 1
    compare: Comparisons = Comparisons()
    # The rows of its ablation table, each a system of any experiment on the same corpus.
    ablation: dict[str, Annotated[str, Field(pattern="^[^/]+/[^/]+$")]] = Field(default_factory=dict)
    sweep: Sweep = Field(default_factory=dict)  # lists of values, whose combinations become those rows

    def ablation_rows(self) -> dict[str, Place]:
        return {row: Place(*place.split("/")) for row, place in self.ablation.items()}


class Member(NamedTuple):
    model: str
    replica: int  # from 1, among a system's repeats of that model


def _require(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise ValueError(f"{where}: there is no {name}; {hint}")


def _limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise InputError(f"{what}: {amount:,} is over the limit of {most:,}")


def _require_sane_size(network: NetworkSettings, recipe: Recipe, where: str) -> None:
    """A slip of the finger should not take a machine's memory. Each limit is over 30 times the paper's."""
    batch = recipe.batch.total
    activations = batch * network.front_end.clip_values * network.architecture.expansion
    _limit(activations, 2_000_000_000, f"{where}: batch x frames x mel_bands x first filters")
    _limit(batch * (recipe.steps_per_epoch or 1), 100_000_000, f"{where}: batch x steps_per_epoch")


def encoder_name(source: str) -> str:
    """Name an encoder's files and its place in a detector, without giving away the folder that it is in."""
    stem = re.sub(r"[^\w+-]+", "_", PurePath(source).stem, flags=re.ASCII)[:40]
    return f"{stem}+{digest(source)[:8]}"


class Plan(Settings):
    corpora: dict[Name, Corpus]
    resolutions: dict[Name, Resolution]
    recipes: dict[Name, Recipe]
    decoders: dict[Name, DecoderSettings]
    models: dict[Name, Model] = Field(default_factory=dict)
    systems: dict[Name, System]
    experiments: dict[Annotated[Name, AfterValidator(_not_a_shared_folder)], Experiment]
    default_experiment: Name
    # Stands in for the digest of the training code, so that editing it retrains nothing.
    training_code: str | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        _require(self.default_experiment, self.experiments, "default_experiment")
        for name, model in self.models.items():
            if model.resolution:
                _require(model.resolution, self.resolutions, f"models.{name}.resolution")
            if model.recipe:
                _require(model.recipe, self.recipes, f"models.{name}.recipe")
        for name in self.system_names:
            _require(self.system(name).decoder, self.decoders, f"systems.{name}.decoder")
            for member in self.system(name).members:
                _require(member, self.model_names, f"systems.{name}.members")
        for name, experiment in self.experiments.items():
            _require(experiment.corpus, self.corpora, f"experiments.{name}.corpus")
            _require(experiment.recipe, self.recipes, f"experiments.{name}.recipe")
            for system in sorted(experiment.compare.systems()):
                self._require_trainable(name, system, f"experiments.{name}.compare")
        for name, experiment in self.experiments.items():
            for row, (other, system) in experiment.ablation_rows().items():
                _require(other, self.experiments, where := f"experiments.{name}.ablation.{row}")
                if self.experiments[other].corpus != experiment.corpus:
                    raise ValueError(f"{where}: {other} is on another corpus")
                self._require_trainable(other, system, where)
        return self

    def _require_trainable(self, experiment: str, system: str, where: str) -> None:
        _require(system, self.system_names, where)
        for member in self.system(system).members:
            if not self.model(member).file:
                self.training(experiment, member, run=1, replica=1)

    @property
    def model_names(self) -> list[str]:
        return list(self.resolutions | self.models)

    def model(self, name: str) -> Model:
        """Each resolution is also a model, of the experiment's recipe."""
        return self.models.get(name) or Model(resolution=name)

    @property
    def system_names(self) -> list[str]:
        return list(dict.fromkeys([*self.model_names, *self.systems]))

    def system(self, name: str) -> System:
        """Each model is also a system of one member."""
        return self.systems.get(name) or System(members=(name,))

    @property
    def encoders(self) -> dict[str, str]:
        """The source of each encoder that a recipe uses, by its name."""
        return {encoder_name(each.encoder): each.encoder for each in self.recipes.values() if each.encoder}

    def recipe_name(self, experiment: str, model: str) -> str:
        return self.model(model).recipe or self.experiments[experiment].recipe

    def encoder_of(self, experiment: str, model: str) -> str | None:
        """Return the name of a model's encoder, if it is trained here with one."""
        source = self.recipes[self.recipe_name(experiment, model)].encoder
        return encoder_name(source) if source and not self.model(model).file else None

    def members(self, system: str) -> list[Member]:
        names = self.system(system).members
        return [Member(name, names[: place + 1].count(name)) for place, name in enumerate(names)]

    def network_modules(self, experiment: str, model: str) -> list[str]:
        """List the modules of a model's network. One from outside mrsed may build on the default."""
        chosen, default = self.model(model), Recipe.model_fields["network"].default
        recipe = self.recipes[self.recipe_name(experiment, model)]
        kind = (chosen.network or default) if chosen.file else recipe.network
        kinds = [kind, default] if is_foreign(kind) else [kind]
        return [architecture_class(each).__module__ for each in kinds]

    def decoder_modules(self, system: str) -> list[str]:
        """List the modules of a system's decoder and of the decoders that it builds on."""
        classes = type(self.decoders[self.system(system).decoder].untuned()).__mro__
        return [each.__module__ for each in classes[: classes.index(Rule)]]

    def foreign_kinds(self) -> list[str]:
        """The classes from outside mrsed that the config names, and so trusts a file to import."""
        named = [
            *(recipe.network for recipe in self.recipes.values()),
            *(model.network or "" for model in self.models.values()),
            *(decoder.method for decoder in self.decoders.values()),
        ]
        return sorted(set(filter(is_foreign, named)))

    def front_end(self, corpus: str, resolution: str) -> FrontEnd:
        audio = self.corpora[corpus]
        with naming(where := f"resolutions.{resolution}, on the corpus {corpus}"):
            front_end = self.resolutions[resolution].front_end(audio.sample_rate, audio.clip_seconds)
        _limit(front_end.clip_frames * front_end.fft, 500_000_000, f"{where}: a clip's frames x fft")
        return front_end

    def training(self, experiment: str, model: str, run: int, replica: int) -> Training:
        chosen, resolution = self.experiments[experiment], self.model(model).resolution
        assert resolution, "a file is not trained"
        recipe_name = self.recipe_name(experiment, model)
        recipe, front_end = self.recipes[recipe_name], self.front_end(chosen.corpus, resolution)
        with naming(where := f"resolutions.{resolution}, with the recipe {recipe_name}"):
            network = recipe.network_at(self.resolutions[resolution], front_end)
        _require_sane_size(network, recipe, where)
        if encoder := self.encoder_of(experiment, model):
            recipe = recipe.model_copy(update={"encoder": encoder})
        seed = int(digest([chosen.seed, model, run, replica])[:8], 16)
        return Training(network=network, recipe=recipe, seed=seed)


def load_plan(config: Mapping[str, Any]) -> Plan:
    """`desed_root`, `desed_store` and `clip_sources` are short for those keys of every DESED corpus."""
    entries = dict(config)
    shortcuts = {key: str(path) for key in ("root", "store") if (path := entries.pop(f"desed_{key}", None))}
    shortcuts |= {"clip_sources": sources} if (sources := entries.pop("clip_sources", None)) else {}
    with naming("config"):
        if isinstance(corpora := entries.get("corpora"), dict):
            entries["corpora"] = {
                name: corpus | shortcuts
                if isinstance(corpus, dict) and corpus.get("kind") == "desed"
                else corpus
                for name, corpus in corpora.items()
            }
        plan = Plan.model_validate(entries)
        if not any(experiment.sweep for experiment in plan.experiments.values()):
            return plan
        # Without the defaults of one method or network, which another would refuse.
        spelt_out = plan.model_dump(serialize_as_any=True) | {"decoders": departures(plan.decoders)}
        for name, recipe in plan.recipes.items():
            spelt_out["recipes"][name]["architecture"] = departures(recipe.architecture)
        return Plan.model_validate(with_sweeps(spelt_out))
