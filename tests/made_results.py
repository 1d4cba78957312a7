"""An experiment's files made by hand, and its tables and figures built from them without Snakemake."""

from pathlib import Path

import numpy as np
import yaml
from snakemake.utils import update_config

from mrsed.core.events import label_table, write_labels
from mrsed.core.files import write_json
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.scores import Scores, write_scores
from mrsed.core.tsv import read_tsv
from mrsed.corpora.settings import SPLITS
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import Decoder
from mrsed.results.catalogue import all_results
from mrsed.workflow.plan import load_plan
from mrsed.workflow.result_jobs import inputs_of, subject_of
from mrsed.workflow.steps.results import figure, table
from mrsed.workflow.steps.scoring import score_f1, score_psds, score_recall

RESULTS = all_results()
FRAME_SECONDS = 0.1
CLIP_SECONDS = 10.0
PATTERNS = {
    "about": "about.json",
    "classes": "classes.json",
    "clips": "{split}/clips.tsv",
    "labels": "{split}/labels.tsv",
    "features": "{split}/{resolution}.h5",
    "history": "{model}.{run}.{replica}.tsv",
    "provenance": "{model}.{run}.{replica}.json",
    "timing": "{split}.timing.json",
    "decoder": "{system}/{run}/decoder.json",
    **{
        kind: f"{{system}}/{{run}}/{{split}}.{kind}"
        for kind in ("scores", "events", "f1", "recall", "psds", "exact")
    },
}
DEFAULTS = (Path(__file__).parent.parent / "config.yaml").read_text()


def plan_with(**changes):
    config = yaml.load(DEFAULTS, yaml.CSafeLoader)
    update_config(config, changes)
    return load_plan(config)


class Made:
    """Every split starts empty."""

    def __init__(self, folder, classes, runs=1, title="Toys", is_desed=False, sweep=None, **compare):
        self.folder, self.classes = folder, list(classes)
        experiment = {"corpus": "demo", "runs": runs, "compare": compare, "sweep": sweep or {}}
        self.plan = plan_with(experiments={"made": experiment})
        write_json(self.path("about"), {"title": title, "is_desed": is_desed})
        write_json(self.path("classes"), self.classes)
        self.names = {}
        for split in SPLITS:
            self.split(split, [])

    def path(self, kind, **wildcards):
        return self.folder / PATTERNS[kind].format(**wildcards)

    def split(self, split, labels, missing=(), seconds=CLIP_SECONDS):
        self.names[split] = [name for name in dict.fromkeys(row[0] for row in labels) if name not in missing]
        clips = clip_table((name, self.folder / name, seconds) for name in self.names[split])
        write_labels(self.path("labels", split=split), label_table(labels))
        write_clips(self.path("clips", split=split), clips)
        return clips

    def events(self, system, events, run=1, split="validation"):
        """Writes a system's events, and scores them."""
        where = {"system": system, "run": run, "split": split}
        write_labels(self.path("events", **where), label_table(events))
        inputs = [self.path(kind, **where) for kind in ("classes", "clips", "labels", "events")]
        score_f1(*inputs, self.path("f1", **where))
        score_recall(*inputs, self.path("recall", **where))

    def scores(self, system, events, run=1, split="validation", thresholds=None):
        """Scores are 0 but in `events`, each of which ends with its score."""
        names = self.names[split]
        values = np.zeros((len(names), round(CLIP_SECONDS / FRAME_SECONDS), len(self.classes)), np.float32)
        for name, onset, offset, label, score in events:
            frames = slice(round(onset / FRAME_SECONDS), round(offset / FRAME_SECONDS))
            values[names.index(name), frames, self.classes.index(label)] = score
        durations = np.full(len(names), CLIP_SECONDS)
        scores = Scores(values.reshape(-1, len(self.classes)), FRAME_SECONDS, self.classes, names, durations)
        write_scores(self.path("scores", system=system, run=run, split=split), scores)
        rules = {name: MedianRule(threshold=(thresholds or {}).get(name, 0.5)) for name in self.classes}
        write_json(self.path("decoder", system=system, run=run), Decoder(rules=rules).model_dump())

    def psds(self, system, run=1, split="validation"):
        kinds = ("clips", "labels", "scores", "decoder", "psds", "exact")
        score_psds(*(self.path(kind, system=system, run=run, split=split) for kind in kinds))

    def job(self, name):
        """The subject and inputs that the workflow would give."""
        inputs = inputs_of(self.plan, "made", RESULTS[name], PATTERNS)
        files = {key: [self.folder / path for path in paths] for key, paths in inputs.items()}
        for path in files.get("provenance", ()):
            if not path.exists():
                write_json(path, {"device": "cpu", "precision": "float32", "versions": {"torch": "1.0"}})
        return subject_of(self.plan, "made", RESULTS[name]), files

    def build(self, name):
        result = RESULTS[name]
        output = self.folder / f"{name}{result.suffix}"
        if result.suffix == ".tsv":
            table(result.function, *self.job(name), output)
        else:
            figure(result.function, *self.job(name), output, output.with_suffix(".json"))
        return output

    def table(self, name):
        """Indexed by its first column."""
        path = self.build(name)
        first = path.read_text().split("\t")[0]
        return read_tsv(path, [first]).set_index(first)
