"""Objectives that are a mean over true labels and answers, with no limit."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.objective import Objective, Optimum, confusion_of
from qsd_flower.quantum.optimum import made_positive, optimal_povm, upper_bound


class Linear(Objective):
    @abstractmethod
    def table(self, classes: int) -> Array:
        """What answer j counts for when the state is k, at [k, j]."""

    def value(self, confusion: Array, priors: Array) -> Array:
        return (priors[..., None] * self.table(priors.shape[-1]) * confusion).sum(axis=(-1, -2))

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        sign = -1 if self.is_minimised else 1
        rewards = sign * priors[..., None] * self.table(priors.shape[-1])
        weighted, added = made_positive(np.einsum("...kj,...kab->...jab", rewards, states))
        effects = optimal_povm(weighted, gap=gap)
        value = self.value(confusion_of(effects, states), priors)
        return Optimum(effects, value, sign * (upper_bound(effects, weighted) - added), rewards)


class MinError(Linear):
    title: ClassVar[str] = "Success"

    def table(self, classes: int) -> Array:
        return np.eye(classes)


class Exclusion(Linear):
    """An answer rules its label out."""

    title: ClassVar[str] = "Chance of ruling out the truth"
    is_minimised: ClassVar[bool] = True

    def table(self, classes: int) -> Array:
        return np.eye(classes)


class Costs(Linear):
    """`costs[k][j]` is the cost of answer j when the state is k."""

    costs: list[list[Annotated[float, Meta(ge=-1e9, le=1e9)]]] | None
    title: ClassVar[str] = "Mean cost"
    is_minimised: ClassVar[bool] = True

    def check(self, classes: int) -> None:
        if [len(row) for row in self.costs or []] != [classes] * classes:
            raise InputError(
                f"objective.costs: expected a row of {classes} costs for each of the {classes} "
                f"labels, as in [[0,1],[5,0]], got {self.costs!r:.60}"
            )

    def table(self, classes: int) -> Array:
        return np.array(self.costs)


MIN_ERROR = MinError(name="min_error")
