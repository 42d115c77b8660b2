"""What an objective is.

A measurement's `effects` (..., answers, d, d) are one for each label, and then the inconclusive
one if there is such an answer. Its `confusion` (..., classes, answers) is Tr(E_j ρ_k) at [k, j].
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Component

LIMIT_ROUNDING = 1e-9  # by which a limit may be exceeded


@dataclass(frozen=True, eq=False)
class Optimum:
    """`effects` meet the limit and reach `value` (...), and no measurement is better than `bound`.

    They also maximise Σ `rewards` × confusion, with no limit: the Lagrangian at its multipliers.
    An effect held to a subspace has no finite multiplier; a steep penalty then stands in for it.
    """

    effects: Array
    value: Array
    bound: Array
    rewards: Array

    @property
    def gap(self) -> Array:
        return np.abs(self.bound - self.value)


@dataclass(frozen=True, eq=False)
class Limit:
    """Σ `weights` (..., classes, answers) × confusion, called `title`, is `most` at most."""

    title: str
    weights: Array
    most: float

    def of(self, confusion: Array) -> Array:
        return (self.weights * confusion).sum(axis=(-1, -2))

    def admits(self, figure: Array | float) -> Array:
        return np.less_equal(figure, self.most + LIMIT_ROUNDING)


class Objective(Component):
    """`priors` are (..., classes), and `states` (..., classes, d, d)."""

    title: ClassVar[str] = "Value"
    is_minimised: ClassVar[bool] = False
    has_inconclusive: ClassVar[bool] = False
    uses_priors: ClassVar[bool] = True

    def check(self, classes: int) -> None:
        """Refuse a problem with this many labels, if it does not suit."""

    def answers(self, classes: int) -> int:
        return classes + self.has_inconclusive

    def limit_for(self, priors: Array) -> Limit | None:
        return None

    @abstractmethod
    def value(self, confusion: Array, priors: Array) -> Array:
        """The figure of merit, whether or not the limit is met."""

    @abstractmethod
    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        """The best measurement for each problem, within `gap` of its bound."""


def confusion_of(effects: Array, states: Array) -> Array:
    return np.einsum("...jab,...kba->...kj", effects, states).real


def weighted_states(rewards: Array, states: Array) -> Array:
    """Σ_k `rewards`[k, j] ρ_k for each answer j: (..., answers, d, d)."""
    sums = rewards.swapaxes(-1, -2) @ states.reshape(*states.shape[:-2], -1)
    return sums.reshape(*sums.shape[:-1], *states.shape[-2:])


def right_answers(priors: Array, answers: int) -> Array:
    """The weights on a confusion matrix that give the success."""
    return priors[..., None] * np.eye(priors.shape[-1], answers)


def wrong_answers(priors: Array, answers: int) -> Array:
    """Those that give the error, of which an inconclusive answer is no part."""
    classes = priors.shape[-1]
    return priors[..., None] * ((np.arange(answers) < classes) - np.eye(classes, answers))


def success_of(confusion: Array, priors: Array) -> Array:
    return (priors * confusion.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)
