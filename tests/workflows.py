"""A working folder to run Snakemake in, and an experiment small enough to build many times."""

import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from desed_sites import closed_port
from soundbanks import make_soundbank

PROJECT = Path(__file__).resolve().parent.parent
TABLE = "results/small/table4.tsv"
MODEL = "results/small/models/BS/run1.1"
KEYS_OF_COMPARE = ("single", "fused", "tuned", "overlap", "timed")
# What holds a time, and pickles, whose bytes may differ where their content does not.
_VARYING = re.compile(r"/\.|\.log$|\.pt$|checkpoints/|history|timing|real_time|training\.|report\.html")


def small_config(*, recipe=None, corpus=None, **experiment):
    with closed_port() as address:  # so that no slip in a test downloads DESED
        sites = dict.fromkeys(["labels", "zenodo", "videos"], address)
    return {
        "experiments": {
            "small": {
                "corpus": "small",
                "recipe": "small",
                "compare": {key: ["BS"] for key in KEYS_OF_COMPARE},
            }
            | experiment
        },
        "corpora": {
            "desed": {"sites": sites},
            "small": {
                "kind": "soundbank",
                "title": "Two tones",
                "soundbank": "sounds",
                "clip_seconds": 2,
                "clips": {"strong": 16, "validation": 8, "evaluation": 0},
            }
            | (corpus or {}),
        },
        "recipes": {
            "small": {
                "architecture": {
                    "filters": [4] * 7,
                    "gru_units": 8,
                    "gru_layers": 1,
                    "linear_deviation": 0.3,
                },
                "batch": {"weak": 0, "unlabelled": 0, "strong": 2},
                "schedule": "cosine",
                "learning_rate": 0.02,
                "epochs": 3,
                "steps_per_epoch": 20,
                "training_share": 1,
            }
            | (recipe or {})
        },
    }


class Folder:
    def __init__(self, path, config=None, project=PROJECT, environment=None):
        self.path, self.project, self.environment = Path(path), project, environment
        self.path.mkdir(parents=True, exist_ok=True)
        if config is not None:
            self.configure(config)

    @classmethod
    def with_sounds(cls, path, config, **options):
        make_soundbank(Path(path) / "sounds")
        return cls(path, config, **options)

    def __truediv__(self, name):
        return self.path / name

    def configure(self, config):
        (self / "settings.json").write_text(json.dumps(config))

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "snakemake", *map(str, arguments), "--configfile=settings.json"]
        if self.project:
            command.append(f"--snakefile={self.project / 'Snakefile'}")
        if not {"--workflow-profile", "--cores"} & set(command):
            command.append("--cores=1")
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.path, env=self.environment, **streams | options)

    def run(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def planned(self, *arguments):
        return jobs_in(self.run(*arguments, "--dry-run"))

    def results(self):
        """The checksum of every file that should come out the same each time."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.glob("results/**/*"))
        kept = (name for name in names if not _VARYING.search(name) and (self / name).is_file())
        return {name: hashlib.sha256((self / name).read_bytes()).hexdigest() for name in kept}

    def partials(self):
        return list(self.path.glob("results/**/.partial-*"))


def step_command(step, inputs=(), outputs=(), **values):
    """As a rule would call `module:function`, with one file for each input and output."""
    inputs, outputs = ({name: [path] for name, path in dict(files).items()} for files in (inputs, outputs))
    job = json.dumps({"inputs": inputs, "outputs": outputs, "values": values})
    return [sys.executable, "-m", "mrsed.workflow.steps.run", step, job, "job.log", "1"]


def jobs_in(output):
    """Each job that Snakemake printed, as its fields by name."""
    jobs = re.findall(r"^ *(?:local)?rule (\w+):\n((?: +\w+: .*\n)+)", output, re.M)
    return [{"rule": rule, **dict(re.findall(r"^ +(\w+): (.*)", body, re.M))} for rule, body in jobs]


def by_rule(jobs):
    return dict(Counter(job["rule"] for job in jobs))


def pairs(field):
    """A job's wildcards or resources."""
    return dict(pair.split("=", 1) for pair in field.split(", "))
