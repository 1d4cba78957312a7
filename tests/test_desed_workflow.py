"""DESED's rules, run by Snakemake as far as the manifest."""

import re
import shutil
from pathlib import Path

import pytest
from desed_sites import GONE, LISTS, StandIn, closed_port, put, scene_events, wav
from workflows import Folder, by_rule, jobs_in

from mrsed.core.events import read_labels
from mrsed.core.manifest import read_clips
from mrsed.corpora.desed.layout import CLASS_NAMES
from mrsed.corpora.settings import SPLITS

CORPUS = Path("results/corpora/desed")
DESCRIPTION = [CORPUS / "classes.json", CORPUS / "about.json"]
MANIFEST = DESCRIPTION + [CORPUS / split / name for split in SPLITS for name in ("clips.tsv", "labels.tsv")]


@pytest.fixture
def snakemake(tmp_path):
    def run(config, *arguments, succeeds=True):
        return Folder(tmp_path, config).run(*arguments, succeeds=succeeds)

    return run


def stamps(folder, pattern="*"):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


def test_from_the_sites_to_the_manifest_and_never_twice(snakemake, tmp_path):
    desed = StandIn(tmp_path, clips=6)
    gone = desed.names["validation"][2]
    desed.refuse = lambda video: GONE if video == gone[1:12] else None
    with desed.serve() as config:
        output = snakemake(config, *MANIFEST)
    assert "validation split has 5 of 6 clips (1 gone" in output
    for split in SPLITS:
        clips, labels = (
            read_clips(tmp_path / CORPUS / split / "clips.tsv"),
            tmp_path / CORPUS / split / "labels.tsv",
        )
        assert list(clips["filename"]) == [name for name in desed.names[split] if name != gone]
        assert all((tmp_path / path).is_file() for path in clips["path"])
        assert sorted(set(read_labels(labels)["filename"])) == desed.names[split]
    strong = read_labels(tmp_path / CORPUS / "strong/labels.tsv").query("filename == '05.wav'")
    assert scene_events(5)[1][1].startswith("Frying_nOff/")
    assert strong.to_numpy()[:, 1:].tolist() == [[1, 3, "Electric_shaver_toothbrush"], [5, 7, "Frying"]]

    with closed_port() as address:
        offline = desed.config(address)
        plan = snakemake(offline, "-n", *MANIFEST)
        assert "Nothing to be done" in plan
        assert "validation: 5 of 6 clips found (5 from YouTube, 1 unavailable)" in plan
        assert "Nothing is left to download" in plan
        again = [
            CORPUS / "validation/clips.tsv",
            CORPUS / "evaluation/clips.tsv",
            CORPUS / "strong/labels.tsv",
        ]
        before = {path: (tmp_path / path).read_bytes() for path in again}
        shutil.rmtree(tmp_path / "results")
        snakemake(offline, *again)
        assert {path: (tmp_path / path).read_bytes() for path in again} == before

        put(tmp_path / "data/desed/audio/validation" / gone, wav(1))
        output = snakemake(offline, *again)
    assert by_rule(jobs_in(output)) == {"desed_fetch": 1, "desed_clips": 1}
    assert (
        list(read_clips(tmp_path / CORPUS / "validation/clips.tsv")["filename"]) == desed.names["validation"]
    )


def test_a_copy_is_read_in_place_and_a_corrected_label_rebuilds_no_clips(snakemake, tmp_path):
    desed, root = StandIn(tmp_path, clips=3), tmp_path / "my copy"
    config, targets = (
        desed.copy(root),
        [path for path in MANIFEST if path.parent.name in ("desed", "validation")],
    )
    untouched = stamps(root)
    snakemake(config, *targets)
    assert stamps(root) == untouched
    assert not (tmp_path / "data").exists()

    built = {path: (tmp_path / path).stat().st_mtime_ns for path in targets}
    header, first, *rows = desed.lists["validation"].decode().splitlines()
    corrected = "\n".join([header, first.rsplit("\t", 1)[0] + "\tVacuum_cleaner", *rows])
    put(root / "metadata" / LISTS["validation"], corrected.encode())
    snakemake(config, *targets)
    rebuilt = [path.name for path in targets if (tmp_path / path).stat().st_mtime_ns != built[path]]
    assert rebuilt == ["about.json", "labels.tsv"]
    assert "validation.tsv differs from the paper's" in (tmp_path / CORPUS / "about.json").read_text()

    next((root / "audio/validation").iterdir()).write_bytes(b"")
    assert "desed_clips" in snakemake(config, "-n", *targets)


def test_a_drawn_set_replaces_the_official_one_and_says_so(snakemake, tmp_path):
    desed = StandIn(tmp_path, clips=1)
    lists = [CORPUS / part / name for part in ("strong", "isolated") for name in ("clips.tsv", "labels.tsv")]
    with desed.serve(drawn={"clips": 4}) as config:
        snakemake(config, CORPUS / "about.json", *lists)
    sounds, tags = read_clips(tmp_path / lists[2]), read_labels(tmp_path / lists[3])
    assert all((tmp_path / path).is_file() for path in sounds["path"])
    assert {""} < set(tags["event_label"]) <= {"", *CLASS_NAMES}
    clips = read_clips(tmp_path / CORPUS / "strong/clips.tsv")
    assert list(clips["duration"]) == [10] * 4
    assert set(read_labels(tmp_path / CORPUS / "strong/labels.tsv")["filename"]) == set(clips["filename"])
    assert "4 newly drawn clips" in (tmp_path / CORPUS / "about.json").read_text()
    assert not any("jams" in path for path, _ in desed.requests)


def test_with_no_network_a_dry_run_gives_the_sizes_and_a_run_the_ways_out(snakemake, tmp_path):
    with closed_port() as address:
        config = StandIn(tmp_path).config(address)
        plan = snakemake(config, "-n", "results/table4.tsv")
        assert "DESED (" not in snakemake(config, "-n", "results/demo/table4.tsv")
        failure = snakemake(config, CORPUS / "weak/clips.tsv", succeeds=False)
    assert re.search(r"^train +45$", plan, re.MULTILINE)
    assert "evaluation/" not in plan
    summary = plan.partition("DESED (the corpus desed):")[2]
    assert "unlabelled: 0 of 14,412 clips found (14,412 to fetch from YouTube)" in summary
    assert "About 116.9 GB will be downloaded and 20.3 GB stored. YouTube clips: 17,158" in summary
    assert "Trainings: 45, of which 0 have run before, with 2,367,000 steps in all" in summary
    assert "clip_sources=PATH" in summary.splitlines()[-1]
    assert "desed_root" in failure
    assert "make demo" in failure
    assert not (tmp_path / CORPUS / "weak/clips.tsv").exists()


def test_clips_from_an_audioset_copy_are_taken_once(snakemake, tmp_path):
    desed, targets = StandIn(tmp_path, clips=3), [CORPUS / "strong/clips.tsv", CORPUS / "strong/labels.tsv"]
    desed.copy(tmp_path / "copy")
    for number in range(3):
        put(tmp_path / f"audioset/Yreal_{number:06}.wav", wav(10))
    with desed.serve(root="copy", real_strong=True) as config:
        snakemake(config, *targets, "--config", "clip_sources=audioset")
        plan = snakemake(config, "-n", *targets)
    assert len(read_clips(tmp_path / targets[0])) == 6
    assert not any("watch" in path for path, _ in desed.requests)
    assert "Nothing to be done" in plan
    assert f"real_strong: 3 of 3 clips found (3 from {tmp_path / 'audioset'})" in plan


def test_what_table_10_reads_needs_only_the_validation_label_file(snakemake, tmp_path):
    desed, labels = StandIn(tmp_path, clips=12), CORPUS / "validation/labels.tsv"
    put(tmp_path / "copy/metadata" / LISTS["validation"], desed.lists["validation"])
    with closed_port() as address:
        snakemake(desed.config(address), *DESCRIPTION, labels, "--config", "desed_root=copy")
    assert len(read_labels(tmp_path / labels)) == desed.lists["validation"].count(b"\n") - 1
