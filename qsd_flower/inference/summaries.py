"""The documents that describe a score and a fit."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from qsd_flower.components import Spec
from qsd_flower.inference.figures import Estimate, LimitCheck
from qsd_flower.inference.lab_table import LabAssessment
from qsd_flower.inference.trials import Verdict
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.objective import Objective


class ValueSummary(msgspec.Struct, kw_only=True):
    """An objective's figures, which `min_error` has no need of."""

    value: float | UnsetType = UNSET
    value_ci95: tuple[float, float] | UnsetType = UNSET
    inconclusive_probability: float | UnsetType = UNSET
    limit: LimitCheck | UnsetType = UNSET
    rare_answers: list[str] | UnsetType = UNSET


def value_fields(objective: Objective, estimate: Estimate, labels: Sequence[str]) -> dict[str, Any]:
    """Those of a `ValueSummary` that apply."""
    fields: dict[str, Any] = {}
    if not is_min_error(objective):
        fields |= {"value": estimate.figure.value, "value_ci95": estimate.figure.ci95}
    if estimate.confusion.shape[1] > len(labels):
        fields["inconclusive_probability"] = float(estimate.priors @ estimate.confusion[:, -1])
    if estimate.limit:
        fields["limit"] = estimate.limit
    if estimate.rare:
        fields["rare_answers"] = [labels[answer] for answer in estimate.rare]
    return fields


class ScoreSummary(ValueSummary, kw_only=True):
    """What `score --json` prints."""

    format_version: int
    success_probability: float
    ci95: tuple[float, float]
    labels: list[str]
    priors: list[float]
    confusion: list[list[float]]
    conventions: dict[str, dict[str, str]]  # by lab, then by topic
    objective: Spec | UnsetType = UNSET
    value_title: str | UnsetType = UNSET


class TrialSummary(ScoreSummary, kw_only=True):
    """The score of a circuit's own outcomes. There is no promise for other priors than its own."""

    shots: float
    promise: float | None
    verdict: Verdict | None


class DetectorSummary(ValueSummary):
    """The exported circuit's figures with the calibrated `readout`: held out, where it can be."""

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
    solved_limit: float | UnsetType = UNSET
    shots_needed: int | UnsetType = UNSET  # in all, where the counts are too few for the limit
    detector: DetectorSummary | None
    circuit: dict[str, Any]
    shots: int
    missing_bases: str | None
    table: str
    labs: list[LabAssessment]  # those whose rows may be shown
    personal: dict[str, str]  # by lab, the folder of its own measurement
    clients: int
    privacy: PrivacySummary | None
    sample_shots: int | None
    states: list[list[list[float | str]]]
    seed: int
    versions: dict[str, str]
