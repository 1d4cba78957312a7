from pathlib import Path

import pytest

from mrsed.errors import InputError
from mrsed.labels.names import Recordings

RECORDINGS = [
    "north/dawn.wav",
    "south/dawn.wav",
    "north/dusk.WAV",
    "Y1_0.000_10.000.wav",
    "cafe\u0301.flac",
    "own",
    "audio/train/weak/clip.wav",
]


def match(*names):
    return Recordings(RECORDINGS, "audio/").match(names, Path("labels.csv"))


@pytest.mark.parametrize(
    ("name", "recording"),
    [
        ("north/dawn", "north/dawn.wav"),
        ("./south/dawn.wav", "south/dawn.wav"),
        ("C:\\data\\south\\dawn.wav", "south/dawn.wav"),
        ("north_labels/dawn", "north/dawn.wav"),
        ("south/annotations/dawn", "south/dawn.wav"),
        ("metadata/train/clip.wav", "audio/train/weak/clip.wav"),
        ("dusk.wav", "north/dusk.WAV"),
        ("Y1_0.000_10.000", "Y1_0.000_10.000.wav"),
        ("labels/Y1_0.000_10.000", "Y1_0.000_10.000.wav"),
        ("caf\u00e9.flac", "cafe\u0301.flac"),
        ("audio/own.mp3", "own"),
    ],
)
def test_folders_and_extension_may_be_left_out_on_either_side(name, recording):
    assert match(name) == {name: recording}


def test_short_spellings_may_be_mixed():
    assert set(match("dusk", "north/dusk.WAV").values()) == {"north/dusk.WAV"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["dawn.wav"], "'dawn.wav' could be 'north/dawn.wav' or 'south/dawn.wav'"),
        (
            ["1_0.000_10.000.wav"],
            "'1_0.000_10.000.wav' matches no recording in audio/.*'Y1_0.000_10.000.wav'",
        ),
        (["north/dawn.mp3"], "matches no recording"),
        (["south/labels/dusk"], "matches no recording"),
        (["south/dusk.wav"], "matches no recording"),
        (["a/own.wav", "b/own.wav"], "would both be 'own'"),
    ],
)
def test_a_doubtful_name_is_shown_in_both_spellings(names, message):
    with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
        match(*names)
