"""Has Scaper instantiate placed sounds and write them as a JAMS file. No other module imports Scaper."""

import io
import logging
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from numpy.random import RandomState

from mrsed.core.events import OTHER
from mrsed.core.files import atomic
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND, OTHERS
from mrsed.corpora.synthesis.placement import Placement
from mrsed.corpora.synthesis.settings import SplitSettings
from mrsed.corpora.synthesis.soundbank import Sound, backgrounds, others

# On import, the sox package runs `sox -h`, and both it and the shell complain if that fails. We need no SoX.
with patch("os.popen", return_value=io.StringIO()), patch.object(logging.getLogger("sox"), "disabled", True):
    import scaper.core

# NumPy 2 dropped the name Inf, which Scaper 1.5.1 uses.
scaper.core.np = SimpleNamespace(**vars(np), Inf=np.inf)


class Composer:
    def __init__(self, settings: SplitSettings, soundbank: Path, sounds: list[Sound]) -> None:
        self._scenes = settings.scenes
        self._soundbank = soundbank
        self._scaper = scaper.Scaper(
            settings.clip_seconds, str(soundbank / FOREGROUND), str(soundbank / BACKGROUND)
        )
        self._scaper.sr = settings.sample_rate
        self._scaper.ref_db = settings.scenes.background_lufs
        self._scaper.bg_labels = sorted({sound.folder for sound in backgrounds(sounds)})
        if others(sounds):
            self._scaper.fg_labels = sorted({*self._scaper.fg_labels, OTHER})
        # Scaper would open every source to learn its duration, which is slow and fails on m4a.
        known = {str(sound.file(soundbank)): sound for sound in sounds}
        self._sound_info = SimpleNamespace(info=known.__getitem__)

    def _source(self, placed: Placement) -> dict[str, object]:
        return {
            "label": ("const", OTHER if placed.sound.role == OTHERS else placed.sound.folder),
            # A "const" file would have to lie directly in its label's folder.
            "source_file": ("choose", [str(placed.sound.file(self._soundbank))]),
            "source_time": ("const", placed.source_time),
        }

    def write(
        self, jams: Path, background: Placement, events: Iterable[Placement], random: RandomState
    ) -> None:
        """Scaper draws each event's level and pitch."""
        self._scaper.set_random_state(random)
        self._scaper.reset_bg_event_spec()
        self._scaper.reset_fg_event_spec()
        self._scaper.add_background(**self._source(background))
        pitch = self._scenes.pitch_semitones
        for event in events:
            self._scaper.add_event(
                **self._source(event),
                event_time=("const", event.onset),
                event_duration=("const", event.duration),
                snr=("uniform", *self._scenes.snr_db),
                pitch_shift=("uniform", *pitch) if pitch else None,
                time_stretch=None,
            )
        with patch.object(scaper.core, "soundfile", self._sound_info), atomic(jams) as partial:
            self._scaper.generate(jams_path=str(partial), no_audio=True, disable_instantiation_warnings=True)
