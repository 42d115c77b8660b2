"""An objective's figures with their intervals, from estimates of linear ones."""

from dataclasses import dataclass
from functools import singledispatch
from statistics import NormalDist
from typing import Protocol

import msgspec
import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.quantum.objectives.confidence import MaxConfidence
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.minimax import Minimax
from qsd_flower.quantum.objectives.objective import Objective, right_answers

Z95 = 1.96
ROUNDING = 1e-9


@dataclass(frozen=True)
class Figure:
    """Noise can take the `linear` estimate outside the possible range, and `value` is within it."""

    value: float
    ci95: tuple[float, float]
    linear: float

    @classmethod
    def within_range(cls, weights: Array, linear: float, below: float, above: float) -> "Figure":
        least, most = float(weights.min(axis=1).sum()), float(weights.max(axis=1).sum())
        value = min(max(linear, least), most)
        return cls(value, (max(value - below, least), min(value + above, most)), linear)


class Evidence(Protocol):
    """What counts say of a measurement. `is_fitted` if their folds also chose it."""

    @property
    def confusion(self) -> Array: ...
    @property
    def is_fitted(self) -> bool: ...

    def figure(self, weights: Array, *, z: float = Z95, better: int = 1) -> Figure:
        """Σ `weights` (classes, answers) × confusion, which a fit moves towards `better`."""


class LimitCheck(msgspec.Struct, frozen=True):
    """`holds` is None where the interval reaches both sides of `most`."""

    title: str
    most: float
    value: float
    ci95: tuple[float, float]
    holds: bool | None


@dataclass(frozen=True, eq=False)
class Estimate:
    """`confusion[k, j]` is the chance of answer j for class k.

    `linear` is the success before it is brought into its range, and `figure` the objective's.
    `rare` lists the answers that `figure` rests on, and that may never be given.
    """

    success: float
    ci95: tuple[float, float]
    confusion: Array
    linear: float
    priors: Array
    figure: Figure
    limit: LimitCheck | None = None
    rare: tuple[int, ...] = ()


def judge(evidence: Evidence, objective: Objective, priors: Array) -> Estimate:
    right = right_answers(priors, evidence.confusion.shape[1])
    success = evidence.figure(right)
    figure, rare = _value(objective, evidence, priors, success)
    limit = check_limit(evidence, objective, priors)
    return Estimate(
        success.value, success.ci95, evidence.confusion, success.linear, priors, figure, limit, rare
    )


def check_limit(evidence: Evidence, objective: Objective, priors: Array) -> LimitCheck | None:
    if (limit := objective.limit_for(priors)) is None:
        return None
    own = evidence.figure(with_answers(limit.weights, evidence.confusion.shape[1]), better=-1)
    low, high = limit.admits(np.array(own.ci95)).tolist()
    return LimitCheck(limit.title, limit.most, own.value, own.ci95, high if low == high else None)


def with_answers(table: Array, answers: int) -> Array:
    """(classes, n) → (classes, answers), with the inconclusive column cut, or added as zeros."""
    return np.pad(table, ((0, 0), (0, 1)))[:, :answers]


def slopes(objective: Objective, confusion: Array, priors: Array) -> Array:
    """The gradient of the value in each of (..., classes, answers); exact where it is linear."""
    shape, step = confusion.shape[-2:], 2.0**-14
    moves = step * np.eye(shape[0] * shape[1]).reshape(*shape, *shape)
    up, down = (
        np.stack([objective.value(confusion[..., None, :, :] + s * m, priors) for m in moves], -2)
        for s in (1, -1)
    )
    return ((up - down) / (2 * step)).round(10)


Judged = tuple[Figure, tuple[int, ...]]


@singledispatch
def _value(objective: Objective, evidence: Evidence, priors: Array, success: Figure) -> Judged:
    """By the value's tangent at the estimate, which for a linear objective is the value."""
    classes, answers = evidence.confusion.shape
    confusion = with_answers(evidence.confusion, objective.answers(classes))
    if is_min_error(objective):
        return success, ()
    weights = slopes(objective, confusion, priors)
    weights += (objective.value(confusion, priors) - (weights * confusion).sum()) / classes
    better = -1 if objective.is_minimised else 1
    return evidence.figure(with_answers(weights, answers), better=better), ()


@_value.register
def _worst_label(objective: Minimax, evidence: Evidence, priors: Array, success: Figure) -> Judged:
    """The least of intervals that hold for all labels at once (Bonferroni).

    A fit makes the labels' estimates equal, while their true values scatter around them. So its
    estimate is the mean of the least under that scatter.
    """
    classes, answers = evidence.confusion.shape
    z = NormalDist().inv_cdf(1 - 0.025 / classes)
    each = [evidence.figure(right_answers(one, answers), z=z) for one in np.eye(classes)]
    values, ends = np.array([one.value for one in each]), np.array([one.ci95 for one in each])
    low, high = ends.min(axis=0).tolist()
    if evidence.is_fitted:
        scatter = keyed_rng(0, "least").normal(size=(4000, classes))
        values = values + scatter * (ends[:, 1] - ends[:, 0]) / (2 * z)
    least = float(values.min(axis=-1).mean())
    return Figure(min(max(least, low), high), (low, high), least), ()


@_value.register
def _confidence(_: MaxConfidence, evidence: Evidence, priors: Array, success: Figure) -> Judged:
    """Each answer's confidence is R / (R + W), if it is right with chance R and wrong with W.

    Its interval has the c for which that of (1 − c) R − c W holds 0 (Fieller), so it is all of 0
    to 1 for an answer that may never be given. The ends add, however the answers are correlated.
    """
    classes, answers = evidence.confusion.shape
    c, each, rare = np.linspace(0, 1, 20001), np.zeros((classes, 3)), []
    for label in np.flatnonzero(priors).tolist():
        given = np.outer(priors, np.eye(answers)[label])
        rightly = given * (np.arange(classes) == label)[:, None]
        right, wrong = evidence.figure(rightly), evidence.figure(given - rightly, better=-1)
        (r_low, r_high), (w_low, w_high) = right.ci95, wrong.ci95
        r, w = right.value, wrong.value
        centre = (1 - c) * r - c * w
        down = np.hypot((1 - c) * (r - r_low), c * (w_high - w))
        up = np.hypot((1 - c) * (r_high - r), c * (w - w_low))
        own = r / max(r + w, 1e-300)
        possible = np.r_[own, c[(centre - down <= ROUNDING) & (centre + up >= -ROUNDING)]]
        each[label] = own, possible.min(), possible.max()
        if r + w <= np.hypot(r - r_low, w - w_low) + ROUNDING:
            rare.append(label)
    value, low, high = (priors @ each).tolist()
    return Figure(value, (low, high), value), tuple(rare)
