"""The workflow's config for a folder: the catalogue's practical entries, adapted where the data dictates."""

import math
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from statistics import median
from typing import Any, NamedTuple

from pydantic import ValidationError

from mrsed.autotrain.findings import Findings
from mrsed.corpora.folder.recording import Kind
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.folder.survey import Survey
from mrsed.corpora.settings import SCORED_SPLITS
from mrsed.errors import InputError
from mrsed.features.settings import Resolution
from mrsed.results.tables.settings import Comparisons
from mrsed.training.recipe import Mixing, Recipe
from mrsed.workflow.plan import Plan

NAME = "own"  # of the corpus, resolution, recipe, decoder, system and experiment
WITH_ENCODER = "own-encoder"  # the recipe of the further members that an encoder brings
FOLDS = 4  # and as many members, each of which holds one out

SAMPLE_RATES = (16_000, 32_000, 48_000, 96_000, 192_000, 384_000)  # the catalogue's is the first
_COLLARS = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002)
_COLLARS_AN_EVENT = 3
_FRAMES_AN_EVENT, _MOST_HALVINGS = 5, 6  # the finest frame is the millisecond in which times are written
_SECONDS_FOR_ALL_STEPS, _LEAST_SHARE_OF_STEPS, _USUAL_CLASSES = 900, 0.25, 10
_ABOVE_THE_BOTTOM = 1.5  # a low-pass filter leaves every class this much of its band
_SHORTEST_CLIP_SECONDS = 1.0
_SECONDS_FOR_A_FULL_SHARE = 1800  # of labelled recordings, beside mixed scenes
_SCENES_A_CLASS, _SCENES_A_HELD_OUT_SOUND = 20, 10
_STRANGER_SCENES_A_SOUND, _SCENES_FOR_EACH_BARE = 2, 4
_STORED_SCENES, _FEWEST_STORED_SCENES = 2000, 200  # for an encoder, which cannot hear fresh ones
_SHARE_OF_STEPS_WITH_ENCODER = 0.5  # stored scenes are soon learnt by heart
_FALSE_ALARM_WEIGHT_WITH_ENCODER = 4  # at which under 15 % of held-out kinds of sound were reported


class Options(NamedTuple):
    sample_rate: int | None = None
    steps: int | None = None
    seed: int = 0
    threads: int | None = None
    gpu: bool = False
    frame_seconds: float | None = None
    encoder: str | None = None


def classes_above(findings: Findings, sample_rate: int, recipe: Recipe) -> list[str]:
    """List the classes that a detector at this rate would hear little of."""
    heard = recipe.architecture.bandwidth * sample_rate / 2
    return sorted(name for name, each in findings.spectra.items() if each.top_hertz > heard)


def _sample_rate(findings: Findings, recipe: Recipe) -> int:
    enough = (rate for rate in SAMPLE_RATES if not classes_above(findings, rate, recipe))
    return next(enough, SAMPLE_RATES[-1])


def _shortest(findings: Findings) -> float:
    return min(findings.typical_seconds.values(), default=math.inf)


def _time_scale(findings: Findings, base: Resolution, frame_seconds: float | None) -> float:
    """Frames are halved until the shortest class spans a few. Windows and crops follow, at an equal cost."""
    usual = math.prod(base.time_pooling) * base.hop / SAMPLE_RATES[0]
    if frame_seconds:
        return frame_seconds / usual
    frames = _shortest(findings) / usual
    return next(
        (2.0**-n for n in range(_MOST_HALVINGS) if frames * 2**n >= _FRAMES_AN_EVENT), 2.0**-_MOST_HALVINGS
    )


def _steps(findings: Findings, usual: int) -> int:
    """A model takes fewer steps if there is little labelled audio, and more if there are many classes."""
    survey = findings.survey
    seconds = findings.annotated_seconds(survey.of_kind(Kind.SOUND, Kind.TIMED, Kind.TAGGED))
    for_audio = min(1, max(_LEAST_SHARE_OF_STEPS, math.sqrt(seconds / _SECONDS_FOR_ALL_STEPS)))
    for_classes = math.sqrt(max(1, len(survey.classes) / _USUAL_CLASSES))
    return round(usual * for_audio * for_classes)


def _clip_seconds(findings: Findings, usual: float, scale: float) -> float:
    """A clip holds the longest class and a tagged clip, but is no longer than the recordings."""
    survey = findings.survey
    tagged = median(findings.lengths(survey.of_kind(Kind.TAGGED)) or [0])
    seconds = min(
        usual, max(usual * scale, tagged, *(2 * each for each in findings.typical_seconds.values()))
    )
    if not survey.of_kind(Kind.SOUND):
        seconds = min(seconds, max(findings.lengths(survey.of_kind(Kind.TIMED, Kind.TAGGED))))
    return round(max(seconds, _SHORTEST_CLIP_SECONDS), 2)


def _resolution(base: Resolution, scale: float, sample_rate: int, clip_seconds: float) -> Resolution:
    """Take the shortest FFT that leaves no mel band empty. The window is halved once less, to keep pitch."""
    stretch, window_scale = sample_rate / SAMPLE_RATES[0], max(scale, min(1, 2 * scale))
    lengths = {
        "window": round(base.window * window_scale * stretch),
        "hop": max(1, round(base.hop * scale * stretch)),
    }
    for power in range(17):
        with suppress(ValidationError):
            resolution = Resolution(**base.model_dump() | lengths | {"fft": 2**power})
            resolution.front_end(sample_rate, clip_seconds)
            return resolution
    raise InputError(f"no resolution suits a sample rate of {sample_rate} Hz")


def _batch(findings: Findings, base: Recipe) -> dict[str, int]:
    """Share the recipe's batch among the kinds of clip at hand."""
    survey = findings.survey
    mixes, timed_seconds = survey.has_scenes("strong"), findings.annotated_seconds(survey.of_split("strong"))
    shares = {
        "mixed": 2 * mixes,
        "strong": 2 * (min(1, timed_seconds / _SECONDS_FOR_A_FULL_SHARE) if mixes else bool(timed_seconds)),
        "weak": 2 * bool(survey.of_split("weak")),
        "unlabelled": int(bool(survey.of_split("unlabelled"))),
    }
    return {kind: math.ceil(base.batch.total * each / sum(shares.values())) for kind, each in shares.items()}


def _mixed_classes(survey: Survey) -> set[str]:
    return {name for sound in survey.of_kind(Kind.SOUND) for name in sound.classes}


def _mixing(findings: Findings, base: Mixing, scale: float) -> dict[str, Any]:
    # Pitch may be all that tells one tone from another.
    keep_pitch = any(findings.spectra[name].is_tone for name in _mixed_classes(findings.survey))
    return base.model_dump(mode="json") | {
        "pitch_semitones": 0 if keep_pitch else base.pitch_semitones,
        "class_gap_seconds": base.class_gap_seconds * scale,
    }


def _recipe(
    findings: Findings, base: Recipe, steps: int, scale: float, encoder: str | None = None
) -> dict[str, Any]:
    batch, epochs = _batch(findings, base), min(base.epochs, steps)
    if encoder:
        batch |= {"strong": batch["strong"] + batch["mixed"], "mixed": 0}
    has_teacher = batch["weak"] or batch["unlabelled"]
    needed = max(_ABOVE_THE_BOTTOM * each.bottom_hertz for each in findings.spectra.values())
    return base.model_dump(mode="json") | {
        "encoder": encoder,
        "batch": batch,
        "mixing": _mixing(findings, base.mixing, scale),
        "low_pass_hertz": base.low_pass_hertz and max(base.low_pass_hertz, round(needed)),
        "epochs": epochs,
        "steps_per_epoch": round(steps / epochs),
        "consistency_weight": (base.consistency_weight or Recipe().consistency_weight) if has_teacher else 0,
        # The paper's teacher would barely have started by the end of a short training.
        "ramp_epochs": min(base.ramp_epochs, epochs / 2),
        "teacher_decay": min(base.teacher_decay, steps / (steps + 20)),
        "crop_seconds": base.crop_seconds * scale if base.crop_seconds and not batch["weak"] else None,
    }


def _stored_scenes(findings: Findings, clips_drawn: int, clip_seconds: float) -> int:
    """Scenes share the strong split with any labelled recordings, and must not crowd them out."""
    recorded = findings.annotated_seconds(findings.survey.of_split("strong")) / clip_seconds
    most = max(_FEWEST_STORED_SCENES, round(recorded)) if recorded else _STORED_SCENES
    return min(clips_drawn, most, _STORED_SCENES)


def _scenes(
    survey: Survey, base: FolderCorpus, mixing: Mixing, clips_drawn: int, stored: int, scale: float
) -> dict[str, Any]:
    """Score on more scenes if there are many classes, but never on more than training will draw."""
    clips: dict[str, int] = {
        split: min(
            clips_drawn,
            max(getattr(base.clips, split), _SCENES_A_CLASS * len(_mixed_classes(survey.without_test()))),
            _SCENES_A_HELD_OUT_SOUND * sum(each.kind == Kind.SOUND for each in survey.ingredients(split)),
        )
        for split in SCORED_SPLITS
    }
    # These counts apply to both scored splits, and a test folder must not change how the detector is made.
    others = sum(each.kind == Kind.OTHER for each in survey.ingredients("validation"))
    clips["strangers"] = min(clips["validation"], _STRANGER_SCENES_A_SOUND * others)
    clips["bare"] = clips["validation"] // _SCENES_FOR_EACH_BARE
    # python-stretch has no wheel for Linux on Arm.
    semitones = mixing.pitch_semitones if find_spec("python_stretch") else 0
    scenes = base.scenes.model_dump(mode="json") | {
        "others": mixing.others * any(each.kind == Kind.OTHER for each in survey.ingredients("strong")),
        "pitch_semitones": [-semitones, semitones] if semitones else None,
        "class_gap_seconds": base.scenes.class_gap_seconds * scale,
        "end_margin_seconds": base.scenes.end_margin_seconds * scale,
    }
    return {"clips": {"strong": stored, **clips}, "scenes": scenes}


def _decoder(findings: Findings, catalogue: Plan, has_encoder: bool) -> dict[str, Any]:
    """The shortest class sets the collar. No smoothing starts out longer than it, which would erase it."""
    decoder = catalogue.decoders["practical"].model_dump(mode="json")
    decoder |= {key: min(decoder[key], _shortest(findings)) for key in decoder if key.endswith("_seconds")}
    widest = round(_shortest(findings) / _COLLARS_AN_EVENT, 6)
    decoder["collar"] = next((each for each in _COLLARS if each <= widest), _COLLARS[-1])
    if not any(each.is_held_out and each.classes for each in findings.survey.of_kind(Kind.TIMED, Kind.SOUND)):
        decoder["tune"] = []
    # Real recordings hold their true share of other sounds, and scenes hold too few.
    if not findings.survey.has_scenes("validation"):
        decoder["false_alarm_weight"] = 1
    elif has_encoder:
        decoder["false_alarm_weight"] = _FALSE_ALARM_WEIGHT_WITH_ENCODER
    return decoder


def choose_config(
    findings: Findings, corpus: FolderCorpus, catalogue: Plan, options: Options
) -> dict[str, Any]:
    """Return entries to merge into the `catalogue`. No timing affects them, so a command repeats exactly."""
    survey, findings = findings.survey, replace(findings, survey=findings.survey.without_test())
    recipe = catalogue.recipes["practical-gpu" if options.gpu else "practical"]
    resolution = catalogue.resolutions["practical"]
    sample_rate = options.sample_rate or _sample_rate(findings, recipe)
    scale = _time_scale(findings, resolution, options.frame_seconds)
    clip_seconds = _clip_seconds(findings, corpus.clip_seconds, scale)
    steps = options.steps or _steps(findings, recipe.stated_steps)
    recipes = {NAME: _recipe(findings, recipe, steps, scale)}
    clips_drawn, stored = steps * recipe.batch.total, 0
    if options.encoder:
        fewer_steps = math.ceil(_SHARE_OF_STEPS_WITH_ENCODER * steps)
        recipes[WITH_ENCODER] = _recipe(findings, recipe, fewer_steps, scale, options.encoder)
        stored = _stored_scenes(findings, clips_drawn, clip_seconds)
    scenes = _scenes(survey, corpus, Mixing(**recipes[NAME]["mixing"]), clips_drawn, stored, scale)
    audio = {"sample_rate": sample_rate, "clip_seconds": clip_seconds}
    # Where the folder gives fewer folds, the other members hear all of it.
    held_out = [*survey.folds, *[0] * (FOLDS - len(survey.folds))]
    models = {
        f"member{n}": {"resolution": NAME, "recipe": name, "holds_out": fold}
        for n, (name, fold) in enumerate(product(recipes, held_out), 1)
    }
    experiment = {
        "corpus": NAME,
        "recipe": NAME,
        "seed": options.seed,
        # The members train side by side, which wastes less than giving each more threads.
        "threads": max(1, (options.threads or 1) // FOLDS),
        "compare": {result: [NAME] for result in Comparisons.model_fields},
    }
    return {
        "corpora": {NAME: corpus.model_dump(mode="json") | audio | scenes},
        "resolutions": {
            NAME: _resolution(resolution, scale, sample_rate, clip_seconds).model_dump(mode="json")
        },
        "recipes": recipes,
        "decoders": {NAME: _decoder(findings, catalogue, bool(options.encoder))},
        "models": models,
        "systems": {NAME: {"members": list(models), "decoder": NAME}},
        "experiments": {NAME: experiment},
    }
