"""The work of `mrsed train`: from a folder to a config, and from the workflow's results to a detector."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from snakemake.utils import available_cpu_count, update_config

from mrsed.autotrain.choices import FOLDS, NAME, Options, choose_config
from mrsed.autotrain.estimate import estimate
from mrsed.autotrain.findings import examine
from mrsed.autotrain.held_out import Report, report_on
from mrsed.autotrain.unmarked import require_marked
from mrsed.autotrain.work_folder import WorkFolder
from mrsed.core.events import read_labels
from mrsed.core.folders import walk
from mrsed.core.manifest import read_clips
from mrsed.core.outputs import check_outputs, own_output
from mrsed.core.settings import naming
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.folder.survey import survey_folder
from mrsed.corpora.settings import SCORED_SPLITS, Split
from mrsed.detector.detector import Detector
from mrsed.labels.reader import is_label_file
from mrsed.model.encoders.source import source_files
from mrsed.model.gpus import was_given_a_gpu
from mrsed.workflow.config_files import read_config
from mrsed.workflow.follow import News
from mrsed.workflow.launch import workflow_folder
from mrsed.workflow.plan import load_plan

_MOST_THREADS = 16  # a network this small gains nothing from more
_SYSTEM = f"results/{NAME}/systems/{NAME}/run1"
DETECTOR = f"{_SYSTEM}/detector.pt"


class Outcome(NamedTuple):
    reports: dict[Split, Report]  # of the splits that the folder has
    note: str  # why the work folder is still there


def _as_setting(encoder: str) -> str:
    """Check the encoder's source, and name it so that the workflow finds it from its own folder."""
    return str(Path(encoder).expanduser().absolute()).replace("$", "$$") if source_files(encoder) else encoder


class Job:
    def __init__(self, data: Path, model: Path, options: Options, work_dir: Path | None, force: bool) -> None:
        """Checks the folder and plans the work. It writes nothing."""
        check_outputs([model], filter(is_label_file, walk(data).files), force)
        self._model, self._force, self.work = model, force, WorkFolder(work_dir, data, model)
        with naming(str(data)):
            root = data.resolve() if data.exists() else data
            path = str(root).replace("$", "$$")
            corpus = FolderCorpus(kind="folder", path=path, title=root.name, seed=options.seed, folds=FOLDS)
        self._encoder = options.encoder
        if options.encoder:
            options = options._replace(encoder=_as_setting(options.encoder))
        self.findings = examine(survey_folder(corpus.of_survey()))

        self._threads = options.threads or min(available_cpu_count(), _MOST_THREADS)
        options = options._replace(threads=self._threads, gpu=bool(was_given_a_gpu()))
        catalogue = read_config(workflow_folder() / "config.yaml", "config.yaml")
        self._config = choose_config(self.findings, corpus, load_plan(catalogue), options)
        update_config(catalogue, self._config)
        plan = load_plan(catalogue)
        self.tuning = plan.decoders[NAME]
        self.members = {name: plan.training(NAME, name, run=1, replica=1) for name, _ in plan.members(NAME)}
        self.trainings = list(self.members.values())
        require_marked(self.findings, self.trainings[0].network.front_end)

    def estimate(self) -> tuple[str, float]:
        """Return the device, and the seconds that the work should take."""
        return estimate(
            self.findings,
            FolderCorpus(**self._config["corpora"][NAME]),
            self.trainings,
            self._encoder,
            self._threads,
        )

    def _report(self, split: Split) -> Report:
        survey, manifest = self.findings.survey, self.work.path / f"results/corpora/{NAME}/{split}"
        clips, labels = read_clips(manifest / "clips.tsv"), read_labels(manifest / "labels.tsv")
        events = read_labels(self.work.path / f"{_SYSTEM}/{split}.events.tsv")
        return report_on(survey.of_split(split), clips, labels, events, survey.classes, self.tuning)

    def run(self, hear: Callable[[News], None]) -> Outcome:
        survey = self.findings.survey
        splits = [split for split in SCORED_SPLITS if survey.of_split(split) or survey.has_scenes(split)]
        targets = [DETECTOR]
        for split in splits:
            targets += [f"results/corpora/{NAME}/{split}/labels.tsv", f"{_SYSTEM}/{split}.events.tsv"]
        with self.work.in_use():
            self.work.build(self._config, targets, self._threads, hear)
            detector = Detector.load(self.work.path / DETECTOR, "cpu")
            needs = {name: float(each.top_hertz) for name, each in sorted(self.findings.spectra.items())}
            detector.provenance["needs_hertz"] = needs
            with own_output(self._model, self._force) as target:
                detector.save(target)
            return Outcome({split: self._report(split) for split in splits}, self.work.remove_if_own())
