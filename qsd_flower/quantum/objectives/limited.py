"""Objectives with a limit on one kind of mistake."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Probability
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.mixing import best_mixture
from qsd_flower.quantum.objectives.objective import (
    Limit,
    Objective,
    Optimum,
    right_answers,
    success_of,
    wrong_answers,
)


class Limited(Objective):
    """The highest Σ `gains` × confusion within the `limit`."""

    limit: Probability

    @abstractmethod
    def gains(self, priors: Array) -> Array:
        """Shape (..., classes, answers)."""

    @abstractmethod
    def limit_for(self, priors: Array) -> Limit: ...

    def value(self, confusion: Array, priors: Array) -> Array:
        return (self.gains(priors) * confusion).sum(axis=(-1, -2))

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        return best_mixture(states, self.gains(priors)[..., None, :, :], self.limit_for(priors))


class ErrorLimit(Limited):
    title: ClassVar[str] = "Success"
    has_inconclusive: ClassVar[bool] = True

    def gains(self, priors: Array) -> Array:
        return right_answers(priors, priors.shape[-1] + 1)

    def limit_for(self, priors: Array) -> Limit:
        return Limit("Error", wrong_answers(priors, priors.shape[-1] + 1), self.limit)


class NeymanPearson(Limited):
    """The first state is the background, and the second the signal."""

    title: ClassVar[str] = "Detection"
    uses_priors: ClassVar[bool] = False

    def check(self, classes: int) -> None:
        if classes != 2:
            raise InputError(f"objective=neyman_pearson needs 2 states, got {classes}")

    def gains(self, priors: Array) -> Array:
        return np.array([[0.0, 0.0], [0.0, 1.0]])

    def limit_for(self, priors: Array) -> Limit:
        return Limit("False alarms", np.array([[0.0, 1.0], [0.0, 0.0]]), self.limit)


class Unambiguous(Objective):
    title: ClassVar[str] = "Success"
    has_inconclusive: ClassVar[bool] = True

    def limit_for(self, priors: Array) -> Limit:
        return ErrorLimit(limit=0.0).limit_for(priors)

    def value(self, confusion: Array, priors: Array) -> Array:
        return success_of(confusion, priors)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        return ErrorLimit(limit=1e-7).solve(states, priors)
