"""The parameters of every metric."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

COLLAR_SECONDS = 0.2
OFFSET_FRACTION = 0.2  # of the reference event's length; the offset's collar when that is longer
SEGMENT_SECONDS = 1.0
MAX_FALSE_POSITIVES_PER_HOUR = 100
MAX_FALSE_POSITIVE_RATIO = 0.1  # where mpAUC's curves end
EXACT_DECIMALS = 6  # of the seconds in exact PSDS and mpAUC, as sed_scores_eval has them


@dataclass(frozen=True)
class Criteria:
    """The least shares that must be covered: of a detection, of a reference event, and of a cross-trigger."""

    dtc_threshold: float
    gtc_threshold: float
    cttc_threshold: float = 0.3


@dataclass(frozen=True)
class PsdsSetting:
    criteria: Criteria
    alpha_ct: float  # the cost of cross-triggers
    alpha_st: float  # the cost of instability across classes


INTERSECTION_CRITERIA = Criteria(0.5, 0.5)
PSDS_SETTINGS = {
    "psds": PsdsSetting(INTERSECTION_CRITERIA, alpha_ct=0, alpha_st=0),
    "psds_cross_trigger": PsdsSetting(INTERSECTION_CRITERIA, alpha_ct=1, alpha_st=0),
    "psds_macro": PsdsSetting(INTERSECTION_CRITERIA, alpha_ct=0, alpha_st=1),
    "psds1": PsdsSetting(Criteria(0.7, 0.7), alpha_ct=0, alpha_st=1),
    "psds2": PsdsSetting(Criteria(0.1, 0.1), alpha_ct=0.5, alpha_st=1),
}
# These are the keywords of sed_eval's two evaluators.
EVENT_PARAMETERS = {
    "t_collar": COLLAR_SECONDS,
    "percentage_of_length": OFFSET_FRACTION,
    "event_matching_type": "optimal",
}
SEGMENT_PARAMETERS = {"time_resolution": SEGMENT_SECONDS}


def evaluator_settings() -> dict[str, Any]:
    """Say what computes each figure, and with which parameters, for results to record."""
    return {
        "sed_eval": {
            "computes": "F1 and recall, except in the tables of differences",
            "version": version("sed_eval"),
            "event": dict(EVENT_PARAMETERS),
            "segment": dict(SEGMENT_PARAMETERS),
        },
        "mrsed": {
            "computes": "PSDS, mpAUC, Figure 7 and the tables of differences",
            "version": version("mrsed"),
            "max_efpr": MAX_FALSE_POSITIVES_PER_HOUR,
            **{name: asdict(setting) for name, setting in PSDS_SETTINGS.items()},
            "mpauc": {"segment_seconds": SEGMENT_SECONDS, "max_fpr": MAX_FALSE_POSITIVE_RATIO},
        },
    }
