"""Archives and label files, from loopback sites."""

import io
import json
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from desed_sites import BACKGROUNDS, FOREGROUNDS, StandIn, closed_port, put, sins_zip

from mrsed.corpora.desed.download import Unreachable, fetch_labels
from mrsed.corpora.desed.layout import Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.desed.zenodo import SOURCES, extract, fetch_archives
from mrsed.errors import InputError
from mrsed.workflow.steps.desed import desed_ingredient

EVALUATION = "/records/4560759/files/DESED_public_eval.tar.gz"


@pytest.fixture
def desed(tmp_path):
    return StandIn(tmp_path, clips=3)


@pytest.fixture
def layout(desed, tmp_path):
    with desed.serve(store=tmp_path / "store") as config:
        yield Layout(DesedCorpus(**config["corpora"]["desed"]))


def requests_for(desed, ending):
    return [headers for path, headers in desed.requests if path.removesuffix("?download=1").endswith(ending)]


def script(desed, path, faults):
    remaining = iter(faults)
    desed.fault = lambda asked: next(remaining, None) if asked == path else None


def test_a_busy_page_a_cut_body_and_an_ignored_range_still_give_the_right_files(desed, layout):
    faults, seen_early = iter(["busy", "cut", "no range"]), []

    def fault(path):
        seen_early.extend(layout.corpus.store.rglob("DESED*.tar.gz"))
        seen_early.extend(layout.audio("evaluation"))
        return next(faults) if path == EVALUATION else None

    desed.fault = fault
    fetch_archives(layout, "evaluation")
    assert ["Range" in headers for headers in requests_for(desed, EVALUATION)] == [False, False, True]
    assert not seen_early
    with tarfile.open(fileobj=io.BytesIO(desed.files[EVALUATION])) as archive:
        expected = {
            n: archive.extractfile(f"audio/eval/public/{n}").read() for n in desed.names["evaluation"]
        }
    assert {path.name: path.read_bytes() for path in layout.stored_audio("evaluation").iterdir()} == expected
    assert all(headers["User-Agent"].startswith("mrsed/") for _, headers in desed.requests)


def test_the_wait_that_a_server_asks_for_is_kept(desed, layout, monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    desed.retry_after = 59
    script(desed, EVALUATION, ["busy"])
    fetch_archives(layout, "evaluation")
    assert waits == [59]


def test_a_later_run_resumes_where_one_gave_up(desed, layout):
    script(desed, EVALUATION, ["cut", *["busy"] * 7])
    with pytest.raises(InputError, match="429"):
        fetch_archives(layout, "evaluation")
    desed.requests.clear()
    fetch_archives(layout, "evaluation")
    [headers] = requests_for(desed, EVALUATION)
    assert 0 < int(headers["Range"].removeprefix("bytes=").rstrip("-")) <= len(desed.files[EVALUATION]) // 2
    assert sorted(layout.audio("evaluation")) == desed.names["evaluation"]


def test_an_attempt_counts_only_if_it_gets_no_further(desed, layout):
    script(desed, EVALUATION, ["cut"] * 100)  # always the same half
    with pytest.raises(InputError, match="could not be downloaded"):
        fetch_archives(layout, "evaluation")
    assert len(requests_for(desed, EVALUATION)) == 8
    desed.requests.clear()
    script(desed, EVALUATION, ["drops"] * 100)
    fetch_archives(layout, "evaluation")
    assert len(requests_for(desed, EVALUATION)) > 16
    assert sorted(layout.audio("evaluation")) == desed.names["evaluation"]


def test_one_slow_connect_is_not_taken_for_no_network(desed, layout, monkeypatch):
    def slow_once(*_, **__):
        monkeypatch.undo()
        raise requests.ConnectTimeout

    monkeypatch.setattr(requests, "head", slow_once)
    assert fetch_labels(layout, "weak").read_bytes() == desed.lists["weak"]


def test_sins_is_not_fetched_while_a_jams_lacks_a_foreground(desed, layout):
    for ingredient in ("jams", "foreground"):
        desed_ingredient(layout.corpus, ingredient)
    (layout.stored_ingredient("foreground") / FOREGROUNDS[0]).unlink()
    with pytest.raises(InputError, match=f"lacks 1 of the sounds .*{FOREGROUNDS[0]}"):
        desed_ingredient(layout.corpus, "background")
    assert all("/3713328" in path for path, _ in desed.requests)


def test_a_run_killed_after_the_last_byte_needs_no_more(desed, layout):
    put(layout.stored_metadata("train/.weak.tsv.part"), desed.lists["weak"])
    assert fetch_labels(layout, "weak").read_bytes() == desed.lists["weak"]
    assert len(desed.requests) == 1


def test_a_wrong_checksum_is_fetched_again_once(desed, layout):
    script(desed, "/metadata/train/weak.tsv", ["corrupt"] * 3)
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_labels(layout, "weak")
    assert not list(layout.corpus.store.rglob("*weak*"))
    assert fetch_labels(layout, "weak").read_bytes() == desed.lists["weak"]


def test_a_missing_file_is_asked_for_once(desed, layout):
    del desed.files[EVALUATION]
    with pytest.raises(InputError, match="404"):
        fetch_archives(layout, "evaluation")
    assert len(requests_for(desed, EVALUATION)) == 1


def test_another_file_in_the_store_is_not_overwritten(layout):
    put(path := layout.labels("weak"), b"mine")
    with pytest.raises(InputError, match=r"weak\.tsv: is not the file"):
        fetch_labels(layout, "weak")
    assert path.read_bytes() == b"mine"


def test_zenodos_other_field_names_are_understood(desed, layout):
    files = json.loads(desed.files["/api/records/3713328"])["files"]
    listed = [{"filename": file["key"], "checksum": file["checksum"].removeprefix("md5:")} for file in files]
    desed.files["/api/records/3713328"] = json.dumps({"files": listed}).encode()
    fetch_archives(layout, "foreground")
    folder = layout.stored_ingredient("foreground")
    assert {str(path.relative_to(folder)) for path in folder.glob("*/*")} == set(FOREGROUNDS)


def test_sins_keeps_only_backgrounds_and_one_archive_at_a_time(desed, layout):
    on_disk = []

    def fault(path):
        on_disk.extend(layout.corpus.store.rglob("*.zip"))
        return "busy" if path.endswith("audio.2.zip") and failing else None

    desed.fault, failing = fault, True
    with pytest.raises(InputError):
        fetch_archives(layout, "background")
    assert not layout.ingredient_files("background")
    failing = False
    fetch_archives(layout, "background")
    assert [path.name for path in layout.ingredient_files("background")] == BACKGROUNDS
    assert len(requests_for(desed, "audio.1.zip")) == 1
    assert not on_disk
    assert not list(layout.corpus.store.rglob("*.zip*"))


def test_jobs_that_share_a_store_take_turns_at_zenodo(desed, layout):
    turn, crowded = threading.Semaphore(1), []

    def fault(path):
        if not turn.acquire(blocking=False):
            return crowded.append(path)
        time.sleep(0.02)
        return turn.release()

    desed.fault = fault
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda part: fetch_archives(layout, part), [*SOURCES] * 2))
    assert not crowded
    assert len(requests_for(desed, EVALUATION)) == 1


def test_an_archive_writes_only_inside_its_folder(tmp_path):
    top = "audio/train/soundbank/foreground"
    with tarfile.open(archive := tmp_path / "bank.tar.gz", "w:gz") as tar:
        link = tarfile.TarInfo(f"{top}/Dog/link.wav")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "target.wav")
        tar.addfile(link)
        for name in ("../up.wav", "Dog/../../../up.wav", "Dog/link.wav"):
            tar.addfile(tarfile.TarInfo(f"{top}/{name}"))
        tar.addfile(tarfile.TarInfo(f"{tmp_path}/{top}/Cat/absolute.wav"))
    extract(archive, SOURCES["foreground"].members, tmp_path / "a/b")
    put(zipped := tmp_path / "sins.zip", sins_zip({"audio/../../up.wav": b"", "../audio/in.wav": b""}))
    extract(zipped, SOURCES["background"].members, tmp_path / "a/b")
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.wav")}
    assert written == {"a/b/Dog/link.wav", "a/b/Cat/absolute.wav", "a/b/in.wav"}


def test_without_a_network_there_is_no_retrying(desed, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
    with closed_port() as address:
        layout = Layout(DesedCorpus(**desed.config(address, store=tmp_path)["corpora"]["desed"]))
        with pytest.raises(Unreachable, match=r"desed_root.*make demo"):
            fetch_labels(layout, "weak")
        with pytest.raises(Unreachable):
            fetch_archives(layout, "jams")
