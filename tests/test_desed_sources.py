"""Clips taken by YouTube id from folders and archives, and what planning makes of them."""

import io
import os
import shutil
import sys
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from desed_sites import GONE, LISTS, StandIn, put, sound, tar_gz

from mrsed.core.manifest import read_clips
from mrsed.corpora.desed import sources
from mrsed.corpora.desed.records import read_missing
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.errors import InputError
from mrsed.workflow.desed_plan import DesedPlan
from mrsed.workflow.steps.desed import desed_clips, desed_fetch

# Ids may begin with a dash or a Y, and hold underscores and digits.
VIDEOS = ["-a_b0000000", "Ya_b0000_30", "__________1", "abcdefghijk"]
CLIPS = [f"Y{video}_30.000_32.000.wav" for video in VIDEOS]
RATE = 8000


def clip(number, seconds=2, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, sound(seconds, RATE, number), RATE, format=kind)
    return file.getvalue()


def named(pattern):
    kind = pattern.rpartition(".")[2].upper()
    return {pattern.format(video): clip(number, kind=kind) for number, video in enumerate(VIDEOS)}


def folder(path, files):
    for name, content in files.items():
        put(path / name, content)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path := path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def tarred(path, files):
    put(path := path.with_suffix(".tar.gz"), tar_gz(files))
    return path


def shards(path, files, *, ids=True):
    """As Hugging Face's `datasets` writes them, beside a table that holds no sound."""
    rows = [
        {"audio": {"bytes": content, "path": None if ids else name}}
        | ({"video_id": name[:11]} if ids else {})
        for name, content in ({"other_video.flac": clip(9)} | files).items()
    ]
    (path / "data").mkdir(parents=True)
    for number, part in enumerate([rows[:3], rows[3:]]):
        pq.write_table(pa.Table.from_pylist(part), path / f"data/{number:02}.parquet", row_group_size=2)
    pq.write_table(pa.table({"video_id": VIDEOS}), path / "labels.parquet")
    return path


def mirror_shards(path, files):
    return shards(path, files, ids=False)


@pytest.fixture
def desed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    desed = StandIn(tmp_path, clips=1)
    desed.names["weak"] = sorted(CLIPS)
    desed.lists["weak"] = "".join(f"{name}\n" for name in ["filename", *CLIPS]).encode()
    desed.files = {f"/metadata/{LISTS[split]}": content for split, content in desed.lists.items()}
    desed.refuse = lambda video: pytest.fail("YouTube was asked")
    with desed.serve() as config:
        desed.settings = config["corpora"]["desed"]
        yield desed


def plan_of(desed, *clip_sources, **settings):
    corpus = DesedCorpus(**desed.settings | settings, clip_sources=clip_sources)
    return DesedPlan("desed", corpus, content=None)


def params(plan):
    return plan.intake_key("weak"), plan.at_hand("weak"), plan.wanted("weak")


def run(plan, tmp_path):
    """The params that the run was planned with, and the clips that it lists."""
    planned = params(plan)
    desed_fetch(plan.corpus, "weak", 0, plan.intake_key("weak"))
    desed_clips(plan.corpus, "weak", tmp_path / "clips.tsv")
    return planned, dict(read_clips(tmp_path / "clips.tsv")[["filename", "path"]].to_numpy())


def videos_asked(desed):
    return {path[-11:] for path, _ in desed.requests if "watch" in path}


@pytest.mark.parametrize(
    ("pack", "pattern"),
    [
        (folder, "audios/part07/Y{}.wav"),
        (folder, "{}.flac"),
        (folder, "{}_30000_32000.flac"),
        (folder, "Dog/{}_30.0-32.0.WAV"),
        (zipped, "missing_files/weak/Y{}_30.000_32.000.wav"),
        (tarred, "audio/bal_train/{}.flac"),
        (shards, "{}.flac"),
        (mirror_shards, "Y{}_30.000_32.000.wav"),
    ],
)
def test_each_clip_gets_its_own_sound_and_youtube_is_not_asked(desed, tmp_path, pack, pattern):
    _, clips = run(plan_of(desed, pack(tmp_path / "my source", named(pattern))), tmp_path)
    assert list(clips) == sorted(CLIPS)
    for number, name in enumerate(CLIPS):
        samples, rate = soundfile.read(clips[name])
        assert rate == RATE
        np.testing.assert_allclose(samples, sound(2, RATE, number), atol=1e-4)
    assert not videos_asked(desed)


@pytest.mark.parametrize(
    ("ending", "content", "fault"),
    [
        ("_40.000_42.000.wav", clip(0), "gives the start 40.000, but the clip starts at 30 s"),
        ("_30_32_denoised.wav", clip(0), "holds more than"),
        (".wav", clip(0, seconds=3), "lasts 3.00 s, but the clip lasts 2 s"),
        (".wav", clip(0, seconds=0.5), "lasts 0.50 s"),
        (".wav", clip(0)[:-100], "is truncated"),
        (".flac", b"", ""),
    ],
    ids=["start", "name", "long", "short", "truncated", "empty"],
)
def test_a_wrong_file_is_named_and_a_later_source_makes_up_for_it(desed, tmp_path, ending, content, fault):
    files = dict(list(named("{}.wav").items())[1:]) | {VIDEOS[0] + ending: content}
    first = zipped(tmp_path / "first", files)
    _, clips = run(plan_of(desed, first), tmp_path)
    [missing] = read_missing(tmp_path / "missing.tsv").values()
    assert (missing.filename, missing.cause) == (CLIPS[0], "rejected")
    assert f"{VIDEOS[0]}{ending} in {first}" in missing.message
    assert fault in missing.message
    assert len(clips) == 3

    second = folder(tmp_path / "second", {f"Y{VIDEOS[0]}.wav": clip(0, seconds=1)})  # its video ends early
    assert len(run(plan_of(desed, first, second), tmp_path)[1]) == 4


def test_an_archive_writes_nothing_under_its_own_names(desed, tmp_path):
    with tarfile.open(archive := tmp_path / "clips.tar", "w") as tar:
        link = tarfile.TarInfo(CLIPS[0])
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "target.wav")
        tar.addfile(link)
        for place, name in zip(["..", "../../..", tmp_path], CLIPS[1:], strict=True):
            member = tarfile.TarInfo(f"{place}/{name}")
            member.size = len(clip(0))
            tar.addfile(member, io.BytesIO(clip(0)))
    _, clips = run(plan_of(desed, archive), tmp_path)
    assert list(clips) == sorted(CLIPS[1:])
    assert {path.parent for path in tmp_path.rglob("*.wav")} == {tmp_path / "data/desed/audio/train/weak"}


@pytest.mark.parametrize("pack", [zipped, tarred, shards])
def test_an_archive_that_is_cut_short_is_named(desed, tmp_path, pack):
    source = pack(tmp_path / "source", named("{}.flac"))
    archive = source / "data/01.parquet" if source.is_dir() else source
    os.truncate(archive, archive.stat().st_size // 2)
    with pytest.raises(InputError, match=f"{archive.name}: cannot be read as an archive"):
        run(plan_of(desed, source), tmp_path)


def test_a_source_that_cannot_serve_is_named_before_any_download(desed, tmp_path, capsys, monkeypatch):
    put(tmp_path / "clips.7z", b"7z")
    for name, fault in [("typo", "there is no"), ("clips.7z", "neither a folder nor")]:
        with pytest.raises(SystemExit):
            params(plan_of(desed, name))
        assert fault in capsys.readouterr().err
    assert not desed.requests

    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        run(plan_of(desed, shards(tmp_path / "hub", named("{}.flac"))), tmp_path)
    plan_of(desed, folder(tmp_path / "birds", {"owl.wav": clip(0)})).note_part("weak")
    assert "birds is named after one of DESED's videos" in capsys.readouterr().err


def test_the_params_change_when_a_source_brings_a_clip_and_at_no_other_time(desed, tmp_path):
    *most, last = named("{}.flac").items()
    source = folder(tmp_path / "audioset", dict(most))
    planned, _ = run(plan_of(desed, source), tmp_path)  # with no list of clips at hand yet
    assert params(plan_of(desed, source)) == planned
    folder(source, {"other_video.flac": clip(9), f"again/Y{VIDEOS[0]}.wav": clip(0)})
    assert params(plan_of(desed, source)) == planned

    folder(source / "again", dict([last]))
    replanned, clips = run(plan_of(desed, source), tmp_path)
    assert replanned != planned
    assert len(clips) == 4
    assert params(plan_of(desed, source)) == replanned
    shutil.rmtree(source)
    assert params(plan_of(desed)) == replanned


def test_youtube_is_asked_only_for_what_too_small_a_source_lacks(desed, tmp_path):
    source = folder(tmp_path / "audioset", dict(list(named("{}.flac").items())[:2]))
    desed.refuse = lambda video: GONE if video == VIDEOS[2] else None
    desed.track = StandIn.track_of(32)
    planned, clips = run(plan_of(desed, source), tmp_path)
    assert videos_asked(desed) == set(VIDEOS[2:])
    assert len(clips) == 3

    plan = plan_of(desed, source)
    assert params(plan) == planned
    plan.note_part("weak")
    assert f"  weak: 3 of 4 clips found (2 from {source}, 1 from YouTube, 1 unavailable)" in plan.summary()


def test_only_what_changed_in_a_source_is_read_again(desed, tmp_path, monkeypatch):
    *most, last = named("{}.flac").items()
    source, read = shards(tmp_path / "hub", dict(most)), []
    run(plan_of(desed, source), tmp_path)
    members, walk = sources.members, sources.walk
    monkeypatch.setattr(sources, "members", lambda path: read.append(path.name) or members(path))
    monkeypatch.setattr(sources, "walk", lambda *given: read.append("walk") or walk(*given))
    params(plan_of(desed, source))
    assert read == []
    zipped(source / "data/late", dict([last]))
    params(plan_of(desed, source))
    assert read == ["walk", "late.zip"]
