"""The work of `mrsed train`, apart from its options so that help need not import PyTorch."""

import logging
import shlex
from pathlib import Path

import typer
import yaml
from snakemake.utils import available_cpu_count

from mrsed.autotrain.choices import NAME, TRIAL, Options, choose_config
from mrsed.autotrain.estimate import expected_seconds
from mrsed.autotrain.findings import examine
from mrsed.autotrain.held_out import ClassScore, score_events, score_tags
from mrsed.cli import train_report
from mrsed.cli.work_folder import WorkFolder
from mrsed.core.events import read_labels
from mrsed.core.files import read_json
from mrsed.core.folders import files_under
from mrsed.core.outputs import check_outputs
from mrsed.core.settings import naming
from mrsed.corpora.folder.recording import Kind
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.folder.survey import Survey, survey_folder
from mrsed.corpora.settings import Split
from mrsed.decoding.settings import Decoder
from mrsed.detector.detector import Detector
from mrsed.labels.reader import is_label_file
from mrsed.model.device import best_device, keep_freed_memory
from mrsed.workflow.launch import workflow_folder
from mrsed.workflow.plan import load_plan

_MOST_THREADS = 16  # a network this small gains nothing from more
_DETECTOR = f"results/{NAME}/systems/{NAME}/run1/detector.pt"
_TRIAL_SYSTEM = f"results/{TRIAL}/systems/{TRIAL}/run1"
_DECODER = f"{_TRIAL_SYSTEM}/decoder.json"
_SCORERS = {"evaluation": score_tags, "validation": score_events}  # the later wins where a class has both


def _scored_files(survey: Survey) -> dict[Split, tuple[str, str]]:
    """The labels and the detections of each split that was held out."""
    splits: tuple[Split, ...] = ("evaluation", "validation")
    return {
        split: (f"results/corpora/{TRIAL}/{split}/labels.tsv", f"{_TRIAL_SYSTEM}/{split}.events.tsv")
        for split in splits
        if survey.of_split(split) or survey.has_scenes(split)
    }


def _example(survey: Survey) -> str:
    """A recording to try, at best a whole recording."""
    labelled = [recording for recording in survey.recordings if recording.classes]
    return max(labelled, key=lambda recording: recording.kind != Kind.SOUND).file


def train_detector(
    data: Path,
    model: Path,
    sample_rate: int | None,
    steps: int | None,
    seed: int,
    threads: int | None,
    work_dir: Path | None,
    dry_run: bool,
) -> None:
    keep_freed_memory()
    logging.getLogger("mrsed").addHandler(logging.StreamHandler())
    logging.getLogger("mrsed").setLevel(logging.INFO)
    check_outputs([model], inputs=filter(is_label_file, files_under(data)))
    work = WorkFolder(work_dir, data, model)
    root = data.resolve()
    with naming(str(data)):
        corpus = FolderCorpus(kind="folder", path=str(root).replace("$", "$$"), title=root.name, seed=seed)
    findings = examine(survey := survey_folder(corpus.of_survey()))

    device, threads = best_device(), threads or min(available_cpu_count(), _MOST_THREADS)
    options = Options(sample_rate, steps, seed, threads, gpu=device.name != "cpu")
    catalogue = yaml.safe_load((workflow_folder() / "config.yaml").read_bytes())
    config = choose_config(findings, corpus, load_plan(catalogue), options)
    plan = load_plan(config | {"default_experiment": NAME})
    trainings = [plan.training(name, NAME, run=1, replica=1) for name in plan.experiments]
    corpus = FolderCorpus(**config["corpora"][NAME])
    typer.echo(train_report.found(findings, trainings[0]))
    seconds = expected_seconds(findings, corpus, trainings, device, threads)
    typer.echo(train_report.planned(trainings, device, seconds))
    if dry_run:
        return

    scored = _scored_files(survey) if TRIAL in plan.experiments else {}
    work.build(config, [_DETECTOR, *(file for files in scored.values() for file in files)], threads)
    detector = Detector.load(work.path / _DETECTOR)
    if scored:
        detector.decoder = Decoder.model_validate(read_json(work.path / _DECODER))
    detector.save(model)
    scores: dict[str, ClassScore] = {}
    for split, files in scored.items():
        scores |= _SCORERS[split](*(read_labels(work.path / file) for file in files))
    if not work_dir:
        work.remove()
    typer.echo(f"\n{train_report.scored(survey, scores)}\n\nWrote {model}. Try it:")
    typer.echo("  " + shlex.join(["mrsed", "detect", str(model), str(data / _example(survey))]))
