"""What planning knows of a DESED corpus: the params of its rules, and the summary that ends a dry run.

No param may change because a run fetched something, or the next plan would train every model again.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from mrsed.core.digests import digest
from mrsed.core.settings import departures
from mrsed.corpora.desed.layout import PLACES, Ingredient, Layout, Part, clip_names, shard_count
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.desed.sources import offers_of
from mrsed.corpora.desed.stock import GB, Cost, Stock, announcement, ingredient_cost, size
from mrsed.corpora.settings import TRAINING_SPLITS, Split
from mrsed.errors import InputError
from mrsed.training.recipe import Training
from mrsed.workflow import resources
from mrsed.workflow.startup import is_dry_run, plain_errors


class _Training(NamedTuple):
    settings: Training
    experiment: str
    run: int


class DesedPlan:
    """Supplies the params of one corpus's rules.

    Snakemake evaluates the params of every job that a target rests on, so those that call a `note_` method
    tell the summary which jobs there are.
    """

    def __init__(
        self, name: str, corpus: DesedCorpus, content: Callable[[Path, Iterable[Path]], str]
    ) -> None:
        self.name, self.corpus, self.layout, self._content = name, corpus, Layout(corpus), content
        # Each shard asks, and must get the answer of the run's start.
        self._stock = cache(lambda part: Stock(self.layout, part))
        self.intake_key, self.at_hand = cache(self._intake_key), cache(self._at_hand)
        self.wanted, self.asking_key = cache(self._wanted), cache(self._asking_key)
        self._parts: dict[Part, Stock] = {}
        self._ingredients: dict[Ingredient, Cost] = {}
        self._trainings: dict[str, _Training] = {}

    def shards(self, split: Split) -> list[tuple[Part, int]]:
        parts = (part for part in self.layout.parts(split) if part != "strong")
        return [(part, shard) for part in parts for shard in range(shard_count(self.corpus, part))]

    def settings(self, *names: str) -> str:
        return digest({name: value for name, value in departures(self.corpus).items() if name in names})

    @plain_errors()
    def _wanted(self, part: Part) -> str:
        """Return a digest of the names of a part's clips, which stays the same when a label is corrected."""
        copied = self.layout.copied_labels(part)
        listed: object = clip_names(copied) if copied else None
        if part == "real_strong":
            return digest([listed, self.wanted("validation")])
        listed = listed or self.corpus.label_sha256.get(part)
        if part == "strong" and self.corpus.real_strong:
            return digest([listed, self.wanted("real_strong")])
        return digest(listed)

    @plain_errors()
    def _intake_key(self, part: Part) -> str:
        return self._stock(part).intake_key()

    @plain_errors()
    def _asking_key(self, part: Part) -> str:
        return self._stock(part).asking_key()

    @plain_errors()
    def _at_hand(self, part: Part) -> str:
        """Return a digest of the clips that the user has supplied, in the copy or by hand in the store."""
        added = [] if part == "evaluation" else self._stock(part).added
        return digest([sorted(self.layout.usable_copy(part)), added])

    def _of_files(self, files: Iterable[Path | None]) -> str:
        """Return a digest of the place and content of some files of the user's copy."""
        folders = groupby(sorted(filter(None, files), key=str), lambda file: file.parent)
        return digest([(str(folder), self._content(folder, inside)) for folder, inside in folders])

    def copied_labels(self, split: Split) -> str:
        return self._of_files(map(self.layout.copied_labels, self.layout.parts(split)))

    def copied_audio(self, split: Split) -> str:
        parts = self.layout.parts(split)
        return self._of_files(path for part in parts for path in self.layout.copied_audio(part).values())

    def copied_ingredient(self, ingredient: Ingredient) -> str:
        return self._of_files(self.layout.copied_ingredient(ingredient))

    @plain_errors()
    def note_part(self, part: Part) -> None:
        """Enter a part in the summary, and stop a run that is bound to fail before any job starts."""
        if part in self._parts:
            return
        if not self._parts:
            for warning in self._warnings():
                print(f"Warning: {warning}", file=sys.stderr)
        stock = self._stock(part)
        if stock.asks_site and part != "evaluation":
            self.corpus.sites.cookie_file()
        if not is_dry_run():
            stock.require_hope()
        self._parts[part] = stock

    def note_ingredient(self, ingredient: Ingredient) -> None:
        self._ingredients[ingredient] = ingredient_cost(self.layout, ingredient)

    def note_training(self, model: str, settings: Training, experiment: str, run: int) -> None:
        self._trainings[model] = _Training(settings, experiment, run)

    def _warnings(self) -> Iterator[str]:
        if self.corpus.root and not any(map(self.layout.usable_copy, PLACES)):
            yield (
                f"desed_root: {self.corpus.root} holds no usable clip in a folder such as audio/train/weak. "
                "If its clips lie elsewhere or are not WAV files, name it in clip_sources too."
            )
        listed = all(map(self.layout.names, self.layout.video_parts))
        for source in self.corpus.clip_sources:
            if not offers_of(self.layout, source) and listed:
                yield f"clip_sources: no audio file in {source} is named after one of DESED's videos."

    def _clips_line(self, stock: Stock) -> str:
        found, most = stock.found(), stock.most()
        facts = [f"{count:,} from {origin}" for origin, count in found.most_common()]
        if to_fetch := stock.to_fetch():
            facts.append(
                f"{to_fetch:,} to fetch from {'Zenodo' if stock.part == 'evaluation' else 'YouTube'}"
            )
        if (left := stock.expected - found.total() - to_fetch) > 0:
            facts.append(f"{left:,} {'unavailable' if stock.asks_site else 'left out'}")
        if stock.names and not stock.is_enough(most):
            facts.append(f"TOO FEW for min_coverage, {self.corpus.min_coverage:.0%}")
        return f"  {stock.part}: {found.total():,} of {stock.expected:,} clips found ({', '.join(facts)})"

    def _synthetic_clips(self) -> int:
        drawn = self.corpus.drawn
        return drawn.clips if drawn else self._stock("strong").expected

    def _training_lines(self) -> Iterator[str]:
        clips: dict[str, float] = dict.fromkeys(TRAINING_SPLITS, 0)
        clips["strong"] = self._synthetic_clips()
        for split in TRAINING_SPLITS:
            clips[split] += sum(
                self._stock(part).most() for part in self.layout.parts(split) if part != "strong"
            )
        hours = {split: count * self.corpus.clip_seconds / 3600 for split, count in clips.items()}
        steps = minutes = 0
        for settings, _, _ in self._trainings.values():
            recipe = settings.recipe
            used = clips | {"strong": clips["strong"] * recipe.training_share}
            passes = (int(used[split] // each) for split in used if (each := getattr(recipe.batch, split)))
            steps += recipe.stated_steps or recipe.epochs * max(1, min(passes))
            minutes += resources.training(settings, hours).on_attempt(1)["runtime"]
        made = sum(Path(model).exists() for model in self._trainings)
        yield (
            f"Trainings: {len(self._trainings)}, of which {made} have run before, with {steps:,} steps in "
            f"all. Their jobs ask a scheduler for {minutes / 60:,.0f} hours, which is an allowance and not "
            "a measured time."
        )

    def _best_saving(self) -> str:
        """Name the setting that would save most. YouTube comes first, as it costs days and may refuse."""
        if asking := [stock for stock in self._parts.values() if stock.cost().videos]:
            hours = sum(stock.cost().seconds for stock in asking) / 3600
            setting = "`--config clip_sources=PATH`, with a copy of AudioSet or DESED,"
            if all(stock.has_enough_of_its_own for stock in asking):
                setting = "`fetch_videos: if_needed`"
            return f"{setting} would save up to {hours:.1f} hours at YouTube."
        if (download := sum(cost.downloaded for cost in self._ingredients.values())) > GB:
            return f"`--config desed_root=DIR`, with DESED's soundbank, would save up to {size(download)}."
        later = [each for model, each in self._trainings.items() if each.run > 1 and not Path(model).exists()]
        experiments = " and ".join(sorted({each.experiment for each in later}))
        return f"`runs: 1` in {experiments} would save {len(later)} trainings." if later else ""

    def summary(self) -> Iterator[str]:
        stocks = [self._parts[part] for part in PLACES if part in self._parts]
        yield f"DESED (the corpus {self.name}):"
        yield from map(self._clips_line, stocks)
        if self._trainings or self._ingredients:
            made = "drawn" if self.corpus.drawn else "rendered" if self.layout.renders_synthetic() else ""
            synthetic = f"  strong: {self._synthetic_clips():,} synthetic clips, {made} here"
            yield synthetic if made else self._clips_line(self._stock("strong"))
        if self.corpus.clip_sources and not all(
            stock.names for stock in stocks if stock.part != "evaluation"
        ):
            splits = "weak,unlabelled,validation" + ",strong" * self.corpus.real_strong
            yield (
                "clip_sources are not counted until the lists of clips (1 MB) are here. A run fetches them "
                f"first, and so does `snakemake results/corpora/{self.name}/{{{splits}}}/labels.tsv`."
            )
        yield announcement([*(stock.cost() for stock in stocks), *self._ingredients.values()])
        if self._trainings:
            yield from self._training_lines()
        if saving := self._best_saving():
            yield f"To save most: {saving}"

    def print_summary(self) -> None:
        if self._parts or self._ingredients:
            with suppress(InputError, OSError):  # planning has already shown any such error
                print("", *self.summary(), sep="\n")
