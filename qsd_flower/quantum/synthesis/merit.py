"""What a circuit achieves by an objective."""

from dataclasses import dataclass
from functools import cached_property, singledispatch

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.minimax import Minimax
from qsd_flower.quantum.objectives.objective import LIMIT_ROUNDING, Limit, Objective

UNUSED = 1e-12  # the chance of an outcome that no state gives


class LimitFigure(msgspec.Struct):
    title: str
    most: float
    value: float
    holds: bool


@dataclass(frozen=True)
class Merit:
    """The objective's `value`, called `title`, and the chance of an `inconclusive` answer."""

    title: str
    value: float
    inconclusive: float | None
    limit: LimitFigure | None

    @property
    def holds(self) -> bool:
        return self.limit is None or self.limit.holds


@dataclass(frozen=True, eq=False)
class Judge:
    """Of `chances` (classes, outcomes), with an answer for each outcome, or of their confusion.

    An objective with an inconclusive answer and no limit may gain by hardly ever answering, so
    any chance of that answer above `most_inconclusive` counts against it.
    """

    objective: Objective
    priors: Array
    most_inconclusive: float = 1.0

    @cached_property
    def limit(self) -> Limit | None:
        return self.objective.limit_for(self.priors)

    @property
    def answers(self) -> int:
        return self.objective.answers(len(self.priors))

    @property
    def sign(self) -> int:
        return -1 if self.objective.is_minimised else 1

    def confusion(self, chances: Array, answers: Array) -> Array:
        return chances @ np.eye(self.answers)[answers]

    def parts(self, confusion: Array) -> Array:
        """(..., classes, answers) → (..., m) smooth figures, of which the least is the score."""
        parts = self.sign * _parts(self.objective, confusion, self.priors)
        if self.most_inconclusive >= 1:
            return parts
        beyond = confusion[..., -1] @ self.priors - self.most_inconclusive
        return np.concatenate([parts, parts - beyond[..., None]], axis=-1)

    def excess(self, confusion: Array) -> float:
        return float(self.limit.of(confusion) - self.limit.most) if self.limit else -np.inf

    def score(self, confusion: Array) -> float:
        """Higher is better, and −∞ breaks the limit."""
        return (
            float(self.parts(confusion).min())
            if self.excess(confusion) < LIMIT_ROUNDING
            else -np.inf
        )

    def merit(self, confusion: Array) -> Merit:
        objective, limit, figure = self.objective, self.limit, None
        if limit:
            holds = self.excess(confusion) < LIMIT_ROUNDING
            figure = LimitFigure(
                limit.title, limit.most, max(0.0, float(limit.of(confusion))), holds
            )
        rest = float(confusion[:, -1] @ self.priors) if objective.has_inconclusive else None
        return Merit(objective.title, float(objective.value(confusion, self.priors)), rest, figure)

    def without_guesses(self, chances: Array, answers: Array) -> Array:
        """An outcome that no state gives is inconclusive, if there is such an answer."""
        unused = (abs(chances).max(axis=0) < UNUSED) & self.objective.has_inconclusive
        return np.where(unused, len(self.priors), answers)


def merit_of(objective: Objective, priors: Array, confusion: Array) -> Merit | None:
    """None for minimum error, where the success says it all."""
    return None if is_min_error(objective) else Judge(objective, priors).merit(confusion)


@singledispatch
def _parts(objective: Objective, confusion: Array, priors: Array) -> Array:
    return np.asarray(objective.value(confusion, priors))[..., None]


@_parts.register
def _each_label(objective: Minimax, confusion: Array, priors: Array) -> Array:
    return confusion.diagonal(axis1=-2, axis2=-1)
