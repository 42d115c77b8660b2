"""Objectives with a limit on one kind of mistake."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Probability
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.constrained import roof_bound, solve_program, traces
from qsd_flower.quantum.objectives.objective import (
    Limit,
    Objective,
    Optimum,
    confusion_of,
    right_answers,
    success_of,
    weighted_states,
    wrong_answers,
)
from qsd_flower.quantum.objectives.span import in_span
from qsd_flower.quantum.objectives.subspaces import PENALTY, best_in_subspaces, positive_part

# A limit may be passed by this much, and a direction with fewer mistakes is free of them.
ROUNDING = 1e-13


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
        effects = np.empty((len(states), len(order), *states.shape[-2:]), complex)
        bound, rewards = np.empty(len(states)), np.empty(gains.shape)
        for chosen, solve in ((most == 0, _without_mistakes), (most > 0, _within_limit)):
            if chosen.any():
                problems = (part[chosen] for part in (states, gains, weights, most))
                effects[chosen], bound[chosen], rewards[chosen] = solve(*problems, gap=gap)
        value, back = (gains * confusion_of(effects, states)).sum(axis=(1, 2)), order.argsort()
        return Optimum(effects[:, back], value, np.maximum(bound, value), rewards[..., back])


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
        return ErrorLimit(limit=0.0).solve(states, priors, gap=gap)


def _without_mistakes(
    states: Array, gains: Array, weights: Array, most: Array, gap: float
) -> tuple[Array, Array, Array]:
    """Effects, bound and rewards. Each effect lies in the kernel of the states that it wrongs."""
    values, vectors = np.linalg.eigh(weighted_states(weights[..., :-1] > 0, positive_part(states)))
    operators = weighted_states(gains[..., :-1], states)
    allowed = (values < ROUNDING) & gains[..., :-1].any(axis=1)[..., None]
    return *best_in_subspaces(vectors, allowed, operators, gap), gains - PENALTY * weights


def _within_limit(
    states: Array, gains: Array, weights: Array, most: Array, gap: float
) -> tuple[Array, Array, Array]:
    """Effects, bound and rewards. What is still over the limit goes to the safe answer."""
    operators, loads = weighted_states(gains, states), weighted_states(weights, states)
    members = np.ones((1, gains.shape[-1]))
    effects, roof, price = solve_program(operators, loads, members, most[:, None], gap)
    effects *= ((most + ROUNDING) / traces(loads, effects).sum(axis=1).clip(most + ROUNDING))[
        :, None, None, None
    ]
    effects[:, -1] += np.eye(states.shape[-1]) - effects.sum(axis=1)
    rewards = gains - price[..., None] * weights
    return effects, roof_bound(roof, rewards, states) + price[:, 0] * most, rewards
