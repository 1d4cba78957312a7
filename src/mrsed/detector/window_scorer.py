"""From the audio of windows to each network's scores, with every spectrogram and embedding made once."""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from mrsed.core.audio import Samples
from mrsed.errors import InputError
from mrsed.features.mel import MelSpectrogram
from mrsed.model.device import Device
from mrsed.model.embeddings import embed
from mrsed.model.encoders.encoder import Encoder
from mrsed.model.inference import score_windows
from mrsed.model.network import Network


class WindowScorer:
    """Scores with networks that share a front end."""

    def __init__(self, networks: Sequence[Network], encoders: Mapping[str, Encoder], device: Device) -> None:
        self.networks, self.front_end, self.device = networks, networks[0].front_end, device
        self._mel = MelSpectrogram(self.front_end)
        self._encoders = {
            each.encoder: encoders[each.encoder]
            for network in networks
            if (each := network.settings.embedded)
        }

    def __call__(self, windows: Sequence[Samples]) -> list[npt.NDArray[np.float32]]:
        """Return (windows, score frames, classes) for each network."""
        levels = np.stack([self._mel(samples) for samples in windows])
        embeddings = {
            name: embed(encoder, windows, self.front_end) for name, encoder in self._encoders.items()
        }
        scores = []
        for network in self.networks:
            embedded = network.settings.embedded
            inputs = (levels, embeddings[embedded.encoder]) if embedded else (levels,)
            scores.append(score_windows(network, inputs, self.device))
        if any(np.isnan(each).any() for each in scores):  # no threshold would take them for an event
            raise InputError("the detector gives scores that are not numbers, so it is damaged")
        return scores


def window_scorers(
    networks: Sequence[Network], encoders: Mapping[str, Encoder], device: Device
) -> list[WindowScorer]:
    """Return a scorer for each front end among the networks."""
    return [
        WindowScorer([each for each in networks if each.front_end == front_end], encoders, device)
        for front_end in dict.fromkeys(network.front_end for network in networks)
    ]
