"""Encoders from transformers, which hear a whole clip and give frames of their own: Whisper and AST."""

import math
import re
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import torch
import transformers
from scipy.interpolate import make_interp_spline
from torch import Tensor
from torch.nn.functional import gelu, layer_norm
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from mrsed.errors import InputError, some
from mrsed.model.encoders.encoder import Encoder, Floats, refusing

Times = npt.NDArray[np.float64]  # in samples
_HOP, _WINDOW = 160, 400  # of both models' spectrograms
_SHORTEST = 3_200  # a shorter sound is padded, so that it fills a frame of either model


def _only(keys: tuple[str, ...], settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}


class TransformerEncoder(Encoder):
    """Each frame is the mean of the model's own frames over its span."""

    sample_rate, frame_seconds = 16_000, 0.16
    model_class: ClassVar[Any]
    extractor_class: ClassVar[Any]
    # Matches the encoder's weights in a published file. Its group is the name within the encoder.
    weight_name: ClassVar[re.Pattern[str]]
    # Only these settings reach transformers. Others can make it fetch and run code, or add noise.
    config_keys: ClassVar[tuple[str, ...]]
    extractor_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, description: dict[str, Any], source: str) -> None:
        self.source, self._description = source, description
        with refusing(source, "the encoder's settings and weights do not make a model"):
            config = self.model_class.config_class(**_only(self.config_keys, description["config"]))
            self._model = self._with_weights(config, description["weights"])
            stated = description["extractor"]
            for key, value in (self._spectrogram() | {"sampling_rate": self.sample_rate}).items():
                if stated.get(key, value) != value:
                    raise ValueError(f"the {key} of its feature extractor is {stated[key]}, not {value}")
            self._extractor = self.extractor_class(
                **self._spectrogram(), **_only(self.extractor_keys, stated)
            )
            self.silence = self._frames(np.zeros(0, np.float32))[1].mean(axis=0)
            if not np.isfinite(self.silence).all():
                raise ValueError("it gives values that are not finite")

    def _with_weights(self, config: Any, weights: dict[str, Tensor]) -> Any:
        """`from_pretrained` knows the published names of the weights, whatever this release calls them."""
        # The sizes are checked first, so that a damaged config cannot build a huge model.
        if config.num_hidden_layers > len(weights):
            raise ValueError(f"there are {len(weights)} tensors for {config.num_hidden_layers} layers")
        with torch.device("meta"):
            needed = sum(each.numel() for each in self.model_class(config).state_dict().values())
        if needed != (given := sum(each.numel() for each in weights.values())):
            raise ValueError(f"it needs {needed} weights, and there are {given}")
        transformers.logging.disable_progress_bar()
        model, report = self.model_class.from_pretrained(
            None, config=config, state_dict=dict(weights), dtype=torch.float32, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"it lacks {some(sorted(report['missing_keys']))}")
        return model.eval()

    @abstractmethod
    def _spectrogram(self) -> dict[str, int]:
        """The settings that the model requires of its feature extractor."""

    @property
    @abstractmethod
    def _longest(self) -> int:
        """The most samples that the model hears at once."""

    @abstractmethod
    def _run(self, sound: Floats) -> tuple[Times, Tensor]:
        """The centres of the model's frames, and their embeddings."""

    def _features(self, sound: Floats, **options: Any) -> Tensor:
        features = self._extractor(sound, sampling_rate=self.sample_rate, return_tensors="pt", **options)
        return features[self._extractor.model_input_names[0]].to(self._model.device)

    def _frames(self, sound: Floats) -> tuple[Times, Floats]:
        """The lengths of the model's frames, which together cover the sound, and their embeddings."""
        sound = np.pad(sound, (0, max(0, _SHORTEST - len(sound))))
        with torch.inference_mode():
            centres, embeddings = self._run(sound)
        kept = centres[centres < len(sound)]
        lengths = np.diff((kept[:-1] + kept[1:]) / 2, prepend=0, append=len(sound))
        return lengths, embeddings[: len(kept)].cpu().numpy()

    def _embed_sound(self, sound: Floats, edges: Times) -> Floats:
        pieces = [self._frames(each) for each in np.array_split(sound, math.ceil(len(sound) / self._longest))]
        pieces.append((edges[-1:], self.silence[None]))  # one frame of silence, as long as the whole clip
        lengths, embeddings = (np.concatenate(each) for each in zip(*pieces, strict=True))
        # A mean over a span is the difference of the running integral at its ends.
        integral = np.cumulative_sum(embeddings * lengths[:, None], axis=0, include_initial=True)
        times = np.cumulative_sum(lengths, include_initial=True)
        at_edges = make_interp_spline(times, integral, k=1, check_finite=False)(edges)
        return (np.diff(at_edges, axis=0) / np.diff(edges)[:, None]).astype(np.float32)

    def to(self, device: str | torch.device) -> Self:
        self._model.to(device)
        return self

    def describe(self) -> dict[str, Any]:
        return self._description


class Whisper(TransformerEncoder):
    """Two layers of Whisper's encoder: the last, and the middle one, which tells everyday sounds apart."""

    model_class, extractor_class = WhisperEncoder, transformers.WhisperFeatureExtractor
    weight_name = re.compile(r"(?:model\.)?encoder\.(.+)")
    config_keys = (
        *("num_mel_bins", "max_source_positions", "d_model", "activation_function"),
        *("encoder_layers", "encoder_attention_heads", "encoder_ffn_dim"),
    )

    def _spectrogram(self) -> dict[str, int]:
        return {"feature_size": self._model.config.num_mel_bins, "hop_length": _HOP, "n_fft": _WINDOW}

    @property
    def _longest(self) -> int:
        return 2 * _HOP * self._model.config.max_source_positions

    def _run(self, sound: Floats) -> tuple[Times, Tensor]:
        # The model's own forward pass insists on padding to 30 s, which costs several times as much.
        model, features = self._model, self._features(sound, padding="longest", truncation=False)
        hidden = gelu(model.conv2(gelu(model.conv1(features)))).transpose(1, 2)
        states = [hidden + model.embed_positions.weight[: hidden.shape[1]]]
        for layer in model.layers:
            states.append(layer(states[-1], None))
        middle = layer_norm(states[len(model.layers) // 2], hidden.shape[2:])
        centres = 2 * _HOP * np.arange(hidden.shape[1], dtype=np.float64)
        return centres, torch.cat([middle, model.layer_norm(states[-1])], dim=2)[0]


class Ast(TransformerEncoder):
    """The last layer of the Audio Spectrogram Transformer, with its patches averaged over frequency."""

    model_class, extractor_class = transformers.ASTModel, transformers.ASTFeatureExtractor
    weight_name = re.compile(r"(?:audio_spectrogram_transformer\.)?(?!classifier)(.+)")
    config_keys = (
        *("num_mel_bins", "max_length", "patch_size", "frequency_stride", "time_stride", "layer_norm_eps"),
        *("hidden_size", "hidden_act", "intermediate_size", "num_hidden_layers", "num_attention_heads"),
        "qkv_bias",
    )
    extractor_keys = ("do_normalize", "mean", "std")

    def _spectrogram(self) -> dict[str, int]:
        return {"num_mel_bins": self._model.config.num_mel_bins, "max_length": self._model.config.max_length}

    @property
    def _longest(self) -> int:
        return _HOP * self._model.config.max_length

    def _run(self, sound: Floats) -> tuple[Times, Tensor]:
        config = self._model.config
        starts = np.arange(0, config.max_length - config.patch_size + 1, config.time_stride)
        centres = (starts + (config.patch_size - 1) / 2) * _HOP + _WINDOW / 2
        patches = self._model(self._features(sound)).last_hidden_state[0, 2:]  # after two tokens for the clip
        return centres, patches.unflatten(0, (-1, len(starts))).mean(dim=0)


_MODEL_TYPES: dict[str, type[TransformerEncoder]] = {"whisper": Whisper, "audio-spectrogram-transformer": Ast}


def encoder_class(model_type: object, source: str) -> type[TransformerEncoder]:
    if not isinstance(model_type, str) or model_type not in _MODEL_TYPES:
        raise InputError(
            f"{source}: its model_type is {model_type}, and mrsed knows {' and '.join(_MODEL_TYPES)}. "
            "Other models can be used as ONNX"
        )
    return _MODEL_TYPES[model_type]
