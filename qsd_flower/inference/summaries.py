"""The documents that describe a score and a fit."""

from typing import Any

import msgspec

from qsd_flower.inference.lab_table import LabAssessment
from qsd_flower.inference.trials import Verdict


class ScoreSummary(msgspec.Struct, kw_only=True):
    """What `score --json` prints."""

    format_version: int
    success_probability: float
    ci95: tuple[float, float]
    labels: list[str]
    priors: list[float]
    confusion: list[list[float]]
    conventions: dict[str, dict[str, str]]  # by lab, then by topic


class TrialSummary(ScoreSummary, kw_only=True):
    """The score of a circuit's own outcomes. There is no promise for other priors than its own."""

    shots: float
    promise: float | None
    verdict: Verdict | None


class DetectorSummary(msgspec.Struct):
    """The exported circuit's success with the calibrated `readout`: held out, where it can be."""

    success_probability: float | None
    ci95: tuple[float, float] | None
    in_sample: float
    readout: list[list[float]]


class PrivacySummary(msgspec.Struct):
    """What the fit spent, for each sample."""

    epsilon: float
    delta: float


class FitSummary(ScoreSummary, kw_only=True):
    """A fit's `summary.json`."""

    kind: str = "fit"
    in_sample_optimum: float
    detector: DetectorSummary | None
    circuit: dict[str, Any]
    shots: int
    missing_bases: str | None
    table: str
    labs: list[LabAssessment]  # those whose rows may be shown
    clients: int
    privacy: PrivacySummary | None
    sample_shots: int | None
    states: list[list[list[float | str]]]
    seed: int
    versions: dict[str, str]
