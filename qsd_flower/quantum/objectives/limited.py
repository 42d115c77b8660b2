"""Objectives with a limit on one kind of mistake."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Probability
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.attempts import first_proven, replaced
from qsd_flower.quantum.objectives.iteration import SMALL
from qsd_flower.quantum.objectives.objective import (
    Limit,
    Objective,
    Optimum,
    right_answers,
    success_of,
    wrong_answers,
)
from qsd_flower.quantum.objectives.span import in_span
from qsd_flower.quantum.objectives.two_states import best_detection
from qsd_flower.quantum.objectives.within_limit import by_interior, by_iteration, without_mistakes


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
        return self.solve_within(states, priors, np.array(self.limit), gap=gap)

    def solve_within(self, states: Array, priors: Array, limits: Array, *, gap: float) -> Optimum:
        """`solve`, with a limit (...) for each problem."""
        tables = self.gains(priors), self.limit_for(priors).weights, limits[..., None, None]
        return in_span(partial(self._solve, gap=gap), states, *tables)

    def _solve(
        self, states: Array, gains: Array, weights: Array, most: Array, gap: float
    ) -> Optimum:
        # The solvers want the safe answer, which gains nothing and is never a mistake, last.
        order = np.roll(np.arange(gains.shape[-1]), 0 if self.has_inconclusive else -1)
        gains, weights, most = gains[..., order], weights[..., order], most[:, 0, 0]
        shapes = (len(order), *states.shape[-2:]), (), (), gains.shape[1:]
        best = Optimum(*(np.zeros((len(states), *shape)) for shape in shapes))
        if (none := most == 0).any():
            found = without_mistakes(states[none], gains[none], weights[none], gap)
            best = replaced(best, none, found)
        if not none.all():
            problems = (part[~none] for part in (states, gains, weights, most))
            solvers = [*self._quick_solvers(states.shape[-1]), by_interior]
            best = replaced(best, ~none, first_proven(solvers, *problems, gap=gap))
        back = order.argsort()
        return Optimum(best.effects[:, back], best.value, best.bound, best.rewards[..., back])

    def _quick_solvers(self, size: int) -> list[Callable[..., Optimum]]:
        return [by_iteration] if size > SMALL else []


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

    def _quick_solvers(self, size: int) -> list[Callable[..., Optimum]]:
        def on_roc(states: Array, gains: Array, weights: Array, most: Array, gap: float) -> Optimum:
            found = best_detection(states, most, gap)
            return Optimum(
                found.effects[:, ::-1], found.value, found.bound, found.rewards[..., ::-1]
            )

        return [on_roc]


class Unambiguous(Objective):
    title: ClassVar[str] = "Success"
    has_inconclusive: ClassVar[bool] = True

    def limit_for(self, priors: Array) -> Limit:
        return ErrorLimit(limit=0.0).limit_for(priors)

    def value(self, confusion: Array, priors: Array) -> Array:
        return success_of(confusion, priors)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        return ErrorLimit(limit=0.0).solve(states, priors, gap=gap)
