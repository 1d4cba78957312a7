import io
import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import requests
import soundfile
from detectors import FINE, random_detector, tone_detector
from PIL import Image
from recordings import tones
from typer.testing import CliRunner

from mrsed.cli.main import app
from mrsed.detector.recordings import Recordings
from mrsed.errors import InputError
from mrsed.labels.combined import combine
from mrsed.labels.reader import read_label_file
from mrsed.review import clips
from mrsed.review.detections import DETECTION, Found, find_detections
from mrsed.review.sampling import Sample, threshold_for
from mrsed.review.server import listen, make_app, serve
from mrsed.review.session import Session
from mrsed.review.verdicts import VerdictFile

HEADER = "filename\tonset\toffset\tevent_label\tverdict\n"
MARKUP = '=<img src=x onerror="alert(1)">'
OWLS = [(0, 1, 2, 0.6), (0, 3, 4, 0.7), (0, 5, 6, 0.9)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrsed.model.device.keep_freed_memory", lambda: None)
    for site in ("north", "south"):
        Path(site).mkdir()
        soundfile.write(f"{site}/a.wav", tones(10, [(1, 2, "low"), (3, 4, "high")]), 16000)


def session(detections=OWLS, audio="north/a.wav", path="v.tsv", classes=("Owl", "Dog")):
    found = Found(Path(audio).absolute(), 10.0, 16000, np.array(detections, DETECTION))
    return Session([found], dict.fromkeys(classes, 0.5), VerdictFile(Path(path)))


def verdicts(path="v.tsv"):
    """As `train` reads them."""
    file = read_label_file(Path(path))
    return [[entry[1:4] for entry in entries] for entries in (file.entries, file.rejected)]


@contextmanager
def served(review):
    with listen(0) as listener:
        server, address = serve(make_app(review, 16000, 0.064), listener)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield address
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("is_there", "event", "accepted", "rejected"),
    [
        (True, None, [(1, 2, "Owl")], []),
        (False, None, [], [(1, 2, "Owl")]),
        (None, None, [], []),
        (True, (0.5, 1.75, "owl"), [(0.5, 1.75, "Owl")], []),
        (True, (1, 2, MARKUP), [(1, 2, MARKUP)], [(1, 2, "Owl")]),
        (True, (1.9, 2.9, "Owl"), [(1.9, 2.9, "Owl")], [(1, 1.9, "Owl")]),
        (True, (0.1, 0.6, "Owl"), [(0.1, 0.6, "Owl")], [(1, 2, "Owl")]),
    ],
)
def test_a_verdict_is_on_disk_at_once_and_can_be_undone(is_there, event, accepted, rejected):
    review = session()
    assert review.upcoming(9) == [0, 1, 2]
    review.judge(0, is_there, event)
    assert [[row for row in rows if row[2]] for rows in verdicts()] == [accepted, rejected]
    assert review.upcoming(9) == session().upcoming(9) == [1, 2]
    assert session().upcoming(9, skipped=True) == [0] * (is_there is None)
    assert review.undo() == 0
    assert (Path("v.tsv").read_text(), review.upcoming(9)) == (HEADER, [0, 1, 2])


def test_no_event_is_accepted_twice():
    review = session([(0, 1, 2, 0.6), (1, 1.1, 2, 0.6), (1, 5, 6, 0.6), (1, 6.1, 7, 0.6)])
    review.judge(1, True)
    review.judge(0, True, (1, 2, "Dog"))
    review.judge(2, True, (5, 7, "Dog"))
    assert verdicts()[0] == [(1.1, 2, "Dog"), (5, 7, "Dog")]
    second_tab = make_app(review, 16000, 0.064).test_client().post("/step", json={"action": "no", "id": 3})
    assert "already had a verdict" in second_tab.json["notice"]
    assert verdicts()[1] == [(1, 2, "Owl")]
    assert session([(1, 0.9, 1.9, 0.8), (1, 8, 9, 0.8)]).upcoming(9) == [1]  # of a later detector


def test_accepting_an_event_that_is_labelled_already_does_not_stop_training():
    Path("labels.tsv").write_text("north/a.wav\t0.9\t2.1\tOwl\nnorth/a.wav\t0\t2.5\t[reviewed]\n")
    for path, count in (("first.tsv", 2), ("second.tsv", 3)):
        review = session([(0, a + count / 100, b, score) for _, a, b, score in OWLS], path=path)
        for index in range(count):
            review.judge(index, True)
    labels = combine([read_label_file(path) for path in sorted(Path().glob("*.tsv"))]).labels
    assert sorted(labels.query("event_label == 'Owl'")["onset"]) == [0.9, 3.02, 5.03]


def test_edits_by_hand_survive_verdicts_and_undo():
    review = session(path="v.csv")
    review.judge(0, True)
    edited = "Verdict;Filename;Onset;Offset;Event label;Notes\r\n"
    edited += "NO;north/a.wav;1;2,0;owl;a frog\r\ny;b.wav;1;2;Dog;"
    Path("v.csv").write_bytes(edited.encode("utf-8-sig"))
    review.refresh()
    review.judge(1, True)
    assert verdicts("v.csv") == [[(1, 2, "Dog"), (3, 4, "Owl")], [(1, 2, "owl")]]
    assert (review.summary(0, 0.9)["right"], review.summary(0, 0.9)["wrong"]) == (1, 1)
    review.undo()
    with pytest.raises(InputError, match="edited in the file"):
        review.undo()
    assert Path("v.csv").read_bytes().decode("utf-8-sig") == edited + "\r\n"


def test_verdicts_follow_their_recording_and_not_its_namesake():
    session().judge(0, True)
    assert session(audio="south/a.wav").upcoming(9) == [0, 1, 2]
    Path("data").mkdir()
    shutil.move("v.tsv", "data")
    (moved := session(path="data/v.tsv")).judge(1, False)
    assert moved.upcoming(9) == [2]
    assert read_label_file(Path("data/v.tsv")).recordings() == ["north/a.wav"]


def test_precision_and_threshold_are_honest_although_doubtful_detections_come_first():
    random, errors, covered, plain, reached = np.random.default_rng(0), [], [], [], []
    for _ in range(200):
        scores = 0.5 + 0.5 * random.beta(2, 0.7, 2000)
        right = random.random(2000) < (2 * scores - 1) ** 1.5
        sample = Sample(scores, random.permutation(2000), 0.5)
        judged = sample.turns < 30
        plain.append(right[judged].mean() - right.mean())
        judged |= ~right & (random.random(2000) < 0.2)  # left by an earlier review
        now, *_ = estimates = sample.estimates(right & judged, judged, ~judged)
        errors.append(now.precision - right.mean())
        covered.append(now.low <= right.mean() <= now.high)
        advice, is_sure = threshold_for(0.8, estimates)
        reached += [right[scores > advice.threshold].mean() >= 0.8] if is_sure else []
    assert np.mean(plain) < -0.15
    assert abs(np.mean(errors)) < 0.015
    assert np.mean(covered) > 0.87
    assert len(reached) > 100
    assert np.mean(reached) > 0.93
    whole = sample.estimates(right, np.ones(2000, bool), np.zeros(2000, bool))[0]
    assert whole.low == whole.high == pytest.approx(right.mean())


def search(detector, messages):
    detector.save("model.pt")
    recordings = Recordings([Path("north"), Path("south")], messages.append)
    found = find_detections(detector, Path("model.pt"), recordings, Path("memo"))
    return found, list(recordings.paths)


def test_only_new_changed_and_damaged_recordings_are_searched_again():
    detector, messages = tone_detector(), []
    Path("north/cut.wav").write_bytes(Path("north/a.wav").read_bytes()[:80_000])
    first, _ = search(detector, messages)
    status = Path("south/a.wav").stat()
    soundfile.write("south/a.wav", tones(10, [(7, 8, "low")]), 16000)
    os.utime("south/a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    second, searched = search(detector, messages)
    assert searched == ["north/cut.wav", "south/a.wav"]
    assert sum("cut.wav" in each for each in messages) == 2
    assert second[0].detections.tolist() == first[0].detections.tolist() != []
    assert second[2].detections["onset"].round().tolist() == [7]
    assert len(search(detector.with_threshold(0.6), messages)[1]) == 3


def test_a_score_is_the_threshold_at_which_detect_loses_the_detection():
    detector = random_detector([FINE])
    detections = search(detector, [])[0][0].detections
    assert sorted(detections["onset"]) == sorted(detector.detect("north/a.wav")["onset"])
    threshold = float(np.median(detections["score"])) + 1e-6
    left = detector.detect("north/a.wav", threshold=threshold)
    for label, onset, offset, score in detections.tolist():
        within = (left["event_label"] == detector.classes[label]) & left["onset"].between(
            onset, offset, "left"
        )
        assert within.any() == (score > threshold)


def test_an_ultrasonic_call_is_drawn_in_place_and_slowed_into_hearing():
    time = np.arange(256_000) / 256_000
    soundfile.write("bat.wav", 0.02 * np.sin(2 * np.pi * 48_000 * time) * (abs(time - 0.55) < 0.01), 256_000)
    image = np.array(Image.open(io.BytesIO(clips.picture(Path("bat.wav"), 0.5, 0.2, 128_000))))
    rows, columns = np.nonzero(image > 240)
    assert 1 - (rows.mean() + 0.5) / len(image) == pytest.approx(48 / 128, abs=0.005)
    assert np.array([columns.min(), columns.max()]) / image.shape[1] == pytest.approx([0.2, 0.3], abs=0.005)
    samples, rate = soundfile.read(io.BytesIO(clips.sound(Path("bat.wav"), 0.5, 0.2, 256_000, 10)))
    assert len(samples) / rate == pytest.approx(2, abs=0.001)
    assert np.abs(np.fft.rfft(samples)).argmax() / 2 == pytest.approx(4800, abs=2)


def test_a_clip_shows_what_is_left_of_a_damaged_recording():
    soundfile.write("a.flac", tones(10, []), 16000)
    content = Path("a.flac").read_bytes()
    Path("a.flac").write_bytes(content[:70_000] + bytes(900) + content[70_900:])
    assert soundfile.info(io.BytesIO(clips.sound(Path("a.flac"), 0, 10, 16000, 1))).duration == 10
    with pytest.raises(InputError, match="cannot be read"):
        clips.picture(Path("gone.flac"), 0, 10, 8000)


def test_the_server_answers_only_its_own_page_and_serves_only_its_clips():
    with served(session()) as address, requests.Session() as client:
        client.trust_env = False
        own, clip = address.rsplit("/", 2)[0], f"{address}clip/sound?start=0&seconds=1&recording="
        assert own.startswith("http://127.0.0.1:")
        assert client.get(f"{clip}0", headers={"Origin": own}).status_code == 200
        for headers in (
            {"Host": "other.test"},
            {"Origin": "http://other.test"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert client.get(f"{clip}0", headers=headers).status_code in (400, 403)
            assert client.post(f"{address}step", json={"action": "no"}, headers=headers).status_code in (
                400,
                403,
            )
        for other in (
            f"{own}/",
            f"{own}/about",
            f"{address}..%2Fserver.py",
            f"{clip}1",
            f"{clip}-1",
            f"{clip}a.wav",
        ):
            assert client.get(other).status_code in (400, 404)
        assert not Path("v.tsv").exists()


@pytest.mark.parametrize(
    ("output", "content", "message"),
    [
        ("v.tsv", "filename\tonset\toffset\tevent_label\na.wav\t1\t2\tOwl\n", "is not a file of verdicts"),
        ("v.tsv", f"{HEADER}a.wav\t1\t2\tOwl\tperhaps\n", "line 2: verdict 'perhaps'"),
        ("v.json", "{}", "would not be read as labels"),
        ("held.tsv", HEADER, "another review"),
    ],
)
def test_the_command_leaves_other_files_alone(output, content, message):
    tone_detector().save("tones.pt")
    Path(output).write_text(content)
    with VerdictFile(Path("held.tsv")).locked():
        result = CliRunner().invoke(
            app, ["review", "tones.pt", "north", "-o", output], catch_exceptions=False
        )
    assert (result.exit_code, Path(output).read_text()) == (1, content)
    assert message in result.stderr


def test_the_command_serves_what_the_detector_finds(monkeypatch):
    steps = []
    monkeypatch.setattr("werkzeug.serving.BaseWSGIServer.serve_forever", lambda server: server.server_close())
    monkeypatch.setattr("mrsed.review.server.make_app", lambda review, *_: steps.append(review.upcoming(9)))
    tone_detector().save("tones.pt")
    Path("v.tsv").write_text(f"{HEADER}north/a.wav\t1\t2\tlow\tyes\n")
    result = CliRunner().invoke(app, ["review", "tones.pt", "north", "south", "-o", "v.tsv", "--no-browser"])
    assert (result.exit_code, len(steps[0])) == (0, 3)
    assert result.stdout.startswith("http://127.0.0.1:")


@pytest.fixture
def browser(tmp_path, monkeypatch):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    monkeypatch.setenv("no_proxy", "*")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync mute-audio"
    )
    for flag in [*flags.split(), "disable-component-update", f"user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--window-size=1280,800")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_a_review_in_a_browser(browser):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.ui import Select, WebDriverWait

    def find(selector):
        return browser.find_element("css selector", selector)

    def shows(selector, text):
        WebDriverWait(browser, 20, 0.02).until(
            lambda _: text in find(selector).text and find("[aria-busy=false]")
        )

    def press(keys, selector, text):
        ActionChains(browser).send_keys(keys).perform()
        shows(selector, text)

    def drag(selector, pixels):
        ActionChains(browser, 0).drag_and_drop_by_offset(find(selector), pixels, 0).perform()

    with served(session([*OWLS, (1, 8, 9, 0.8)], classes=("Owl", MARKUP))) as address:
        browser.get(address)
        shows("#facts", "at 0:01.00")
        drag("[data-edge=offset]", find("#box").size["width"] // 2)
        press("y", "#facts", "at 0:03.00")
        press("s", "#facts", "at 0:05.00")
        press("u", "#facts", "at 0:03.00")
        press("c", "#question", "really")
        press(f"Frog{Keys.ENTER}", "#facts", "at 0:05.00")
        drag("#stage", find("#box").size["width"])
        shows("#question", "missed")
        press(f"fr{Keys.ENTER}", "#marks", "✓ Frog")
        Select(find("#filter")).select_by_index(2)
        shows("#label", MARKUP)
        press("n", "#finished", "Nothing is left")
        shows("#progress", "3 judged · 0 skipped · 1 to do")
        assert not find("#fault").is_displayed()
        assert not browser.find_elements("css selector", "img")
        assert not browser.get_log("browser")
    accepted, rejected = ([(round(a, 1), round(b, 1), label) for a, b, label in rows] for rows in verdicts())
    assert accepted == [(1, 2.5, "Owl"), (3, 4, "Frog"), (5.5, 6.5, "Frog")]
    assert rejected == [(3, 4, "Owl"), (8, 9, MARKUP)]
