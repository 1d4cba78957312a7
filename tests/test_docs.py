"""The manual's links, commands and examples, taken from its pages, so that they cannot drift from the code.

The examples of a corpus and a network are trained in test_given_splits.py and test_second_network.py.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
import yaml
from desed_sites import closed_port
from detectors import tone_detector
from made_results import Made, plan_with
from manual import EXAMPLES, FENCE, PAGES, commands, named_example
from pydantic import BaseModel
from recordings import tones
from snakemake.cli import get_argument_parser
from soundbanks import make_soundbank, save
from typer.testing import CliRunner
from werkzeug.serving import BaseWSGIServer
from workflows import PROJECT

from mrsed.cli.main import app
from mrsed.labels.reader import read_user_labels
from mrsed.results.catalogue import all_results
from mrsed.results.sources import Sources

SUBCOMMANDS = typer.main.get_command(app).commands
PROSE = {page: FENCE.sub("", page.read_text()) for page in [*PAGES, PROJECT / "CHANGELOG.md"]}
# The words and options that stand between backticks, anywhere in the manual.
DOCUMENTED = {
    word
    for page in PAGES
    for span in re.findall(r"`([^`]+)`", PROSE[page])
    for word in re.findall(r"[\w-]+", span)
}


def examples(language, page=None):
    return [each for each in EXAMPLES if each.language == language and page in (None, each.page)]


def named(page, arguments):
    return f"{page}: {' '.join(arguments)}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PROSE[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PROSE[page]):
        yield (page.parent / target).resolve() if target else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name} -> {target.name}#{anchor}"
        for page in PROSE
        for target, anchor in local_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    assert not set(PAGES[1:]) - {target for target, _ in local_links(PAGES[0])}


def test_every_file_of_the_project_that_is_named_exists():
    in_pages = r"(?<![\w/.-])(?:benchmarks|docs|envs|profiles|src|tests|workflow)/[\w./-]*\w"
    names = {name for page in PAGES for name in re.findall(in_pages, page.read_text())}
    for path in [PROJECT / "Snakefile", PROJECT / "config.yaml", *PROJECT.glob("src/**/*.py")]:
        names |= set(re.findall(r"docs/\w+\.md", path.read_text()))
    assert not [name for name in names if not (PROJECT / name).exists()]
    assert all(importlib.util.find_spec(module) for _, (module, *_) in commands("python", "-m"))


def test_make_has_every_target():
    for _, arguments in commands("make"):
        subprocess.run(["make", "--dry-run", *arguments], cwd=PROJECT, check=True, capture_output=True)


def keys_of(settings):
    if isinstance(settings, BaseModel):
        for key, value in settings:
            yield key
            yield from keys_of(value)
    elif isinstance(settings, dict):
        for value in settings.values():
            yield from keys_of(value)


def test_every_option_setting_and_result_is_documented():
    options = [each.opts for command in SUBCOMMANDS.values() for each in command.params]
    # An option that is on by default is documented by the form that turns it off.
    spellings = [{*names, f"--no-{names[0][2:]}"} for names in options if names[0].startswith("--")]
    assert not [names for names in spellings if not names & DOCUMENTED]
    assert not set(keys_of(dict(plan_with()))) - DOCUMENTED
    assert not {name.removesuffix("_differences") for name in all_results()} - DOCUMENTED


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A reader's working folder, with each example that the pages say to save."""
    for example in filter(lambda each: each.file_name, EXAMPLES):
        (tmp_path / example.file_name).write_text(example.text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize("example", examples("yaml"), ids=lambda each: each.page)
def test_a_config_is_accepted_and_its_keys_are_documented(example, home):
    plan = plan_with(**yaml.safe_load(example.text))
    assert plan != plan_with()
    assert not set(keys_of(dict(plan))) - DOCUMENTED


def mrsed(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def supply_detector(path):
    tone_detector({"Owl": 500, "Dog": 3000}).save(Path(path))


def supply_audio(path):
    """A stereo recording with one owl, or a folder that holds one."""
    path = Path(path) if Path(path).suffix else Path(path, "20240501_050000.wav")
    save(path, np.tile(tones(3, [(1, 2, "low")])[:, None], 2))


def supply_training_folder(path):
    """The guide's, with its five labels."""
    [labels] = (each.text for each in examples("text", "guide.md") if "[reviewed]" in each.text)
    calls = [(float(onset), float(offset), "low") for onset, offset, _ in map(str.split, labels.splitlines())]
    save(Path(path, "night.wav"), tones(100, calls[1:]))
    Path(path, "night.txt").write_text(labels)


def supply_labels(path):
    Path(path).write_text("filename,onset,offset,event_label\nday.wav,1,2,Owl\n")


def supply_scores(path):
    Path(path).mkdir()
    Path(path, "day.tsv").write_text("onset,offset,Owl\n0,1,0.1\n1,2,0.9\n2,3,0.2\n")


# What the reader is taken to have, by the name of the argument that reads it.
INPUTS = {
    "model": supply_detector,
    "audio": supply_audio,
    "folder": supply_audio,
    "data": supply_training_folder,
    "reference": supply_labels,
    "estimate": supply_labels,
    "durations": lambda path: Path(path).write_text("filename,duration\nday.wav,3\n"),
}
# test_wheel.py runs a whole training.
TO_BE_QUICK = {"train": ["--dry-run"], "review": ["--no-browser", "--port=0"]}
# A line with `[OPTIONS]` or `AUDIO...` shows the form of a command, and is not one to type.
MRSED_COMMANDS = {
    tuple(arguments): page
    for page, arguments in commands("mrsed")
    if arguments[0] != "run" and not re.search(r"\[|\.\.\.", " ".join(arguments))
}


def parsed(name, arguments):
    return SUBCOMMANDS[name].make_context(name, list(arguments)).params


def needs_more_than_files(arguments):
    """Outside data, a download, a stream or a scheduler."""
    return any("$" in each or each in ("--encoder", "-", "--") for each in arguments)


@pytest.mark.parametrize("line", MRSED_COMMANDS, ids=lambda line: named(MRSED_COMMANDS[line], line))
def test_a_command_of_mrsed_runs(line, home, monkeypatch):
    name, *arguments = line
    given = parsed(name, arguments)
    if needs_more_than_files(arguments) or (name == "survey" and MRSED_COMMANDS[line] != "guide.md"):
        return  # its options exist; and one survey is enough, since each starts Snakemake
    inputs = INPUTS | ({"scores": supply_scores} if name == "evaluate" else {})
    for role in inputs.keys() & {role for role, value in given.items() if value}:
        for path in given[role] if role == "audio" else [given[role]]:
            inputs[role](path)
    monkeypatch.setattr(BaseWSGIServer, "serve_forever", BaseWSGIServer.server_close)
    printed = mrsed(name, *arguments, *TO_BE_QUICK.get(name, ()))
    assert Path(given["output"]).exists() if given.get("output") and name not in TO_BE_QUICK else printed


@pytest.mark.parametrize("page", sorted({each.page for each in examples("python") if not each.file_name}))
def test_the_python_of_a_page_runs(page, home):
    program = "".join(each.text for each in examples("python", page) if not each.file_name)
    for path in re.findall(r'"([\w/]+\.(?:wav|flac))"', program):
        supply_audio(path)
    for stem in set(re.findall(r'"([\w/]+)\.(?:pt|onnx)"', program)):
        supply_detector(f"{stem}.pt")
        if f"{stem}.onnx" in program:
            mrsed("export", f"{stem}.pt", "-o", f"{stem}.onnx")
    (home / "program.py").write_text(program)  # kernels are compiled from their source file
    names = {"samples": tones(3, [(1, 2, "low")]), "__name__": "program"}
    exec(compile(program, home / "program.py", "exec"), names)
    assert "events" not in names or names["events"]["event_label"].tolist() == ["Owl"]


def test_the_table_that_is_added_is_found_and_made(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/micro.py").write_text(named_example("micro.py"))
    assert all_results(tmp_path)["micro"].suffix == ".tsv"
    made, dogs = Made(tmp_path, ["Dog"], fused=["BS"]), [("a.wav", at, at + 1, "Dog") for at in (1, 3, 5)]
    made.split("validation", dogs)
    made.events("BS", dogs[:1])
    exec(named_example("micro.py"), names := {})
    assert names["micro"](Sources(*made.job("table4"))).cells.to_numpy().tolist() == [["BS", 50]]


def test_evaluate_prints_what_its_page_shows(home):
    header = "filename,onset,offset,event_label\n"
    Path("truth.csv").write_text(f"{header}a.wav,0.5,1,Cat\na.wav,3,4,Dog\n")
    Path("found.csv").write_text(f"{header}a.wav,0.54,1.1,Cat\n")
    assert mrsed("evaluate", "truth.csv", "found.csv").startswith(examples("text", "evaluate.md")[0].text)


def test_the_first_table_of_labels_has_an_event_a_tag_and_an_empty_recording(home):
    Path("labels.tsv").write_text(examples("text", "labels.md")[0].text)
    labels = read_user_labels(Path("labels.tsv"))
    assert labels["event_label"].tolist() == ["Dog", "Owl", ""]
    assert labels["onset"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize("profile", ["profiles/default", "profiles/slurm"])
def test_snakemake_plans_every_target(profile, home):
    """One dry run takes the targets and options of all the commands for a profile, to save time."""
    joined = {"targets": [], "configfile": [], "config": [], "forcerun": []}
    for page, arguments in commands("snakemake") + commands("mrsed", "run"):
        given = get_argument_parser().parse_args(arguments)
        has_data = page != "measurements.md" or os.environ.get("MRSED_TEST_DATA")
        if has_data and str(given.workflow_profile or "profiles/default") == profile:
            given.targets = given.targets or ["all"]
            for option, values in joined.items():
                values += map(str, getattr(given, option) or ())
    for folder in ("DIR/audio", "PATH"):  # as the pages call a copy of DESED and a source of clips
        Path(folder).mkdir(parents=True)
    make_soundbank(home / "sounds/kitchen")
    with closed_port() as address:
        sites = dict.fromkeys(["labels", "zenodo", "videos"], address)
        Path("sites.json").write_text(json.dumps({"corpora": {"desed": {"sites": sites}}}))
        joined["configfile"].append("sites.json")
        command = [sys.executable, "-m", "snakemake", *dict.fromkeys(joined.pop("targets")), "--dry-run"]
        command += [f"--snakefile={PROJECT}/Snakefile", f"--workflow-profile={PROJECT / profile}"]
        command += [word for option, values in joined.items() if values for word in (f"--{option}", *values)]
        path = os.pathsep.join([str(home), os.environ.get("PYTHONPATH", "")])
        environment = os.environ | {"HOME": str(home), "PYTHONPATH": path}
        done = subprocess.run([*command, "--quiet=rules"], env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^train +\d+", done.stdout + done.stderr, re.MULTILINE)
