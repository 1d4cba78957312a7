"""What is taken from a user's copy, and what the results then say."""

import shutil

import pytest
from desed_sites import BACKGROUNDS, GONE, LISTS, NOT_A_BOT, SIZES, StandIn, closed_port, put, wav
from pydantic import ValidationError

from mrsed.core.events import read_labels, timed_events
from mrsed.core.manifest import read_clips
from mrsed.corpora.desed.download import Unreachable
from mrsed.corpora.desed.layout import INGREDIENTS, Layout, clip_names
from mrsed.corpora.desed.records import read_missing
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.desed.stock import Stock, announcement, ingredient_cost
from mrsed.corpora.settings import SPLITS
from mrsed.errors import InputError
from mrsed.workflow.desed_plan import DesedPlan
from mrsed.workflow.steps.desed import desed_clips, desed_fetch, desed_ingredient, desed_labels, desed_render


@pytest.fixture
def desed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the default store
    return StandIn(tmp_path / "sounds", clips=12)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "repository/dataset"


def corpus_of(config, **settings):
    return DesedCorpus(**config["corpora"]["desed"] | settings)


def test_the_real_label_files_have_the_pinned_checksums_and_keep_every_event(test_data, root, tmp_path):
    for name in LISTS.values():
        put(root / "metadata" / name, (test_data / "desed/metadata" / name.split("/")[1]).read_bytes())
    with closed_port() as address:
        corpus = DesedCorpus(kind="desed", root=root, sites={"labels": address})
    assert Layout(corpus).about().notes == ()
    events = {}
    for split, name in LISTS.items():
        desed_labels(corpus, split, tmp_path / "labels.tsv")
        labels = read_labels(tmp_path / "labels.tsv")
        assert sorted(set(labels["filename"])) == clip_names(root / "metadata" / name)
        assert labels["filename"].nunique() == SIZES[split]
        events[split] = len(timed_events(labels))
    assert events == {"weak": 0, "unlabelled": 0, "validation": 4236, "evaluation": 2765}


def test_the_corrected_labels_are_known_in_any_layout(test_data, root):
    put(root / "metadata" / LISTS["validation"], (test_data / "scoring/dcase2021/reference.tsv").read_bytes())
    assert Layout(DesedCorpus(kind="desed", root=root)).copied_labels("validation") is None


def test_the_papers_labels_stay_in_use_once_edited_in_any_layout(test_data, root):
    edited = (test_data / "desed/metadata/validation.tsv").read_bytes().replace(b"Dog", b"Cat", 1)
    put(labels := root / "metadata" / LISTS["validation"], edited)
    (root / "audio/validation/validation").mkdir(parents=True)
    assert Layout(DesedCorpus(kind="desed", root=root)).copied_labels("validation") == labels


def test_a_copy_is_found_from_its_repository_and_a_wrong_folder_is_refused(desed, root, tmp_path):
    desed.copy(root)
    assert DesedCorpus(kind="desed", root=root.parent).root == root
    with pytest.raises(ValidationError, match="not a copy of DESED"):
        DesedCorpus(kind="desed", root=tmp_path / "typo")
    with pytest.raises(ValidationError, match="written into your copy"):
        DesedCorpus(kind="desed", root=root, store=root)


def test_empty_truncated_and_silent_clips_are_each_named_and_left_out(desed, root, tmp_path, caplog):
    corpus, whole = corpus_of(desed.copy(root)), wav(1)
    damage = dict(
        zip(desed.names["weak"], [b"", whole[:-100], whole[:44].ljust(len(whole), b"\0")], strict=False)
    )
    for name, content in damage.items():
        (root / "audio/train/weak" / name).unlink()
        put(root / "audio/train/weak" / name, content)
    desed_clips(corpus, "weak", tmp_path / "clips.tsv")
    assert list(read_clips(tmp_path / "clips.tsv")["filename"]) == desed.names["weak"][3:]
    assert list(read_missing(tmp_path / "missing.tsv")) == list(damage)
    for name, fault in zip(damage, ["cannot be read", "is truncated", "is silent"], strict=True):
        assert f"{name}: {fault}" in caplog.text

    with pytest.raises(InputError, match=r"weak split has 9 of 12 clips.*minimum of 80%.*clip_sources"):
        desed_clips(corpus.model_copy(update={"min_coverage": 0.8}), "weak", tmp_path / "few.tsv")
    assert not (tmp_path / "few.tsv").exists()


def test_a_copy_with_enough_is_filled_up_only_on_request(desed, root, tmp_path):
    desed.copy(root)
    wanted, gone = desed.names["validation"][:2]
    for name in (wanted, gone):
        (root / "audio/validation" / name).unlink()
    desed.refuse = lambda video: GONE if video == gone[1:12] else None
    with desed.serve(root=root) as config:
        for split in LISTS:
            desed_fetch(corpus_of(config), split, 0)
        assert not desed.requests
        for split in LISTS:
            desed_fetch(corpus := corpus_of(config, fetch_videos=True), split, 0)
    desed_clips(corpus, "validation", tmp_path / "clips.tsv")
    assert [path.name for path in corpus.store.rglob("*.wav")] == [wanted]
    assert all(path.startswith("/watch") for path, _ in desed.requests)
    assert [clip[:2] for clip in read_missing(tmp_path / "missing.tsv").values()] == [(gone, "gone")]


def test_the_settings_of_fetching_change_a_jobs_key_only_while_there_are_clips_to_fetch(desed, root):
    desed.copy(root)
    (root / "audio/train/weak" / desed.names["weak"][0]).unlink()
    with desed.serve(root=root) as config:

        def key(**settings):
            return Stock(Layout(corpus_of(config, **settings)), "weak").asking_key()

        assert key() == key(min_coverage=0.5) == key(fetch_videos=False)
        planned = key(min_coverage=1)
        assert planned != key()
        desed_fetch(corpus_of(config, min_coverage=1), "weak", 0, asking_key=planned)
    assert planned == key(min_coverage=1) == key() == key(fetch_videos=True)


@pytest.mark.parametrize(("split", "folder"), [("weak", "train/weak"), ("evaluation", "eval/public")])
def test_offline_a_copy_serves_if_it_has_enough(desed, root, split, folder, caplog):
    corpus = corpus_of(desed.copy(root), fetch_videos=True)
    clips = sorted((root / "audio" / folder).iterdir())
    clips[0].unlink()
    desed_fetch(corpus, split, 0)
    assert "going on" in caplog.text
    for clip in clips[1:6]:
        clip.unlink()
    with pytest.raises(Unreachable):
        desed_fetch(corpus, split, 0)


def test_a_copy_with_enough_serves_when_the_site_takes_the_machine_for_a_bot(desed, root, tmp_path):
    desed.copy(root)
    (root / "audio/train/weak" / desed.names["weak"][0]).unlink()
    desed.refuse = lambda video: NOT_A_BOT
    with desed.serve(root=root, fetch_videos=True) as config:
        desed_fetch(corpus := corpus_of(config), "weak", 0)
    assert desed.requests
    desed_clips(corpus, "weak", tmp_path / "clips.tsv")
    assert [clip.cause for clip in read_missing(tmp_path / "missing.tsv").values()] == ["absent"]


def test_the_plan_says_that_a_copy_has_no_usable_clip_and_stops_a_hopeless_run(
    desed, root, capsys, monkeypatch
):
    put(root / "metadata" / LISTS["weak"], desed.lists["weak"])
    for name in desed.names["weak"]:
        put(root / "audio/train/weak" / name, b"version https://git-lfs.github.com/spec/v1")
    with closed_port() as address:
        corpus = corpus_of(desed.config(address), root=root, fetch_videos=False)
    with pytest.raises(SystemExit):
        DesedPlan("desed", corpus, content=None).note_part("weak")
    said = capsys.readouterr().err
    assert f"{root} holds no usable clip" in said
    assert "weak split cannot reach its minimum of 70%: it would have at most 0 of 12" in said

    monkeypatch.setattr("sys.argv", ["snakemake", "-n"])
    (plan := DesedPlan("desed", corpus, content=None)).note_part("weak")
    assert "  weak: 0 of 12 clips found (12 left out, TOO FEW for min_coverage, 70%)" in plan.summary()


def test_real_strong_clips_join_the_strong_split_without_those_that_are_scored(desed, root, tmp_path):
    desed.copy(root)
    real = [f"Yreal_{n:06}_0.000_10.000.wav" for n in range(3)]
    for name in (*real[:2], desed.names["validation"][0]):
        put(root / "audio/train/strong_label_real" / name, wav(1))
    with desed.serve(root=root, real_strong=True) as config:
        desed_fetch(corpus := corpus_of(config), "real_strong", 0)
    desed_labels(corpus, "strong", tmp_path / "strong/labels.tsv")
    desed_clips(corpus, "strong", tmp_path / "strong/clips.tsv")
    assert list(read_clips(tmp_path / "strong/clips.tsv")["filename"]) == desed.names["strong"] + real
    assert set(read_labels(tmp_path / "strong/labels.tsv")["filename"]) == {*desed.names["strong"], *real}
    assert {path[-11:] for path, _ in desed.requests if "watch" in path} == {"real_000002"}
    assert "real strongly labelled" in Layout(corpus).about().notes[0]


def test_a_desed_task_copy_gives_its_audio_but_its_later_parts_only_on_request(desed, root):
    config = desed.copy(root, "DESED_task")
    labels = root / "metadata" / LISTS["validation"]
    labels.write_bytes(desed.lists["validation"].replace(b"Dog", b"Cat"))
    shutil.move(root / "audio/train/weak", root / "audio/train/weak_16k")

    papers = Layout(corpus_of(config))
    assert [split for split in SPLITS if papers.copied_labels(split)] == ["weak", "unlabelled"]
    for split in ("weak", "unlabelled", "validation"):
        assert sorted(papers.audio(split)) == desed.names[split]
    assert not papers.audio("strong")
    assert papers.about().notes == ()

    later = Layout(corpus_of(config, later_synthetic=True, corrected_validation=True))
    assert later.labels("validation") == labels
    assert sorted(later.audio("strong")) == desed.names["strong"]
    synthetic, validation = later.about().notes
    assert "later one of 12 clips" in synthetic
    assert "corrected" in validation


def test_a_copys_split_soundbank_saves_downloading_one(desed, root, tmp_path):
    put(root / "metadata/.keep", b"")
    for name, content in desed.soundbank.items():
        part = "validation" if "Dog" in name or BACKGROUNDS[0] in name else "train"
        put(root.parent / "synthetic/audio" / part / "soundbank" / name, content)
    with desed.serve(root=root) as config:
        corpus = corpus_of(config)
        assert "10 MB will be" in announcement(ingredient_cost(Layout(corpus), each) for each in INGREDIENTS)
        for ingredient in INGREDIENTS:
            desed_ingredient(corpus, ingredient)
    assert all("3713328" in path for path, _ in desed.requests)
    desed_render(corpus, tmp_path / "rendered")
    assert sorted(path.name for path in (tmp_path / "rendered").iterdir()) == desed.names["strong"]


def test_a_mistyped_class_is_named(desed, root, tmp_path):
    corpus = corpus_of(desed.copy(root))
    put(root / "metadata" / LISTS["validation"], desed.lists["validation"].replace(b"\tDog", b"\tDgo"))
    with pytest.raises(InputError, match=r"validation\.tsv: 'Dgo' is not one of DESED's classes"):
        desed_labels(corpus, "validation", tmp_path / "labels.tsv")
