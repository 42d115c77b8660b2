"""Objectives that are a mean over true labels and answers, with no limit."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.attempts import first_proven
from qsd_flower.quantum.objectives.constrained import roof_bound, solve_program
from qsd_flower.quantum.objectives.iteration import SMALL, iterate
from qsd_flower.quantum.objectives.objective import (
    Objective,
    Optimum,
    confusion_of,
    right_answers,
    weighted_states,
)
from qsd_flower.quantum.objectives.span import in_span
from qsd_flower.quantum.optimum import (
    helstrom_povm,
    made_positive,
    optimal_povm,
    success_probability,
    upper_bound,
)


class Linear(Objective):
    @abstractmethod
    def table(self, classes: int) -> Array:
        """What answer j counts for when the state is k, at [k, j]."""

    def value(self, confusion: Array, priors: Array) -> Array:
        return (priors[..., None] * self.table(priors.shape[-1]) * confusion).sum(axis=(-1, -2))

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        sign = -1 if self.is_minimised else 1
        rewards = sign * priors[..., None] * self.table(priors.shape[-1])
        # Every measurement earns a label's lowest reward; the gap is relative to the rest.
        lowest = rewards.min(axis=-1, keepdims=True)
        scale = np.ptp(rewards, axis=-1).sum(axis=-1).clip(1e-300)
        extra = (rewards - lowest) / scale[..., None, None]
        found = in_span(partial(_solve, gap=gap), states, extra)
        value = self.value(confusion_of(found.effects, states), priors)
        return Optimum(found.effects, value, value + sign * scale * found.gap, rewards)


def _solve(states: Array, rewards: Array, gap: float) -> Optimum:
    large = [_iterated] if states.shape[-1] > SMALL else []
    quick = [_of_two] if rewards.shape[-1] == 2 else large
    return first_proven([*quick, _interior], states, rewards, gap=gap)


def _certified(effects: Array, weighted: Array, rewards: Array) -> Optimum:
    value = success_probability(effects, weighted)
    return Optimum(effects, value, upper_bound(effects, weighted), rewards)


def _iterated(states: Array, rewards: Array, gap: float) -> Optimum:
    weighted = weighted_states(rewards, states)
    return iterate(weighted, None, None, lambda found, _: _certified(found, weighted, rewards), gap)


def _of_two(states: Array, rewards: Array, gap: float) -> Optimum:
    weighted = weighted_states(rewards, states)
    return _certified(helstrom_povm(weighted), weighted, rewards)


def _interior(states: Array, rewards: Array, gap: float) -> Optimum:
    weighted = weighted_states(rewards, states)
    no_rows = np.zeros((0, rewards.shape[-1])), np.zeros((len(states), 0))
    effects, roof, _ = solve_program(weighted, weighted, *no_rows, gap)
    value = success_probability(effects, weighted)
    return Optimum(effects, value, roof_bound(roof, rewards, states), rewards)


class MinError(Linear):
    title: ClassVar[str] = "Success"

    def table(self, classes: int) -> Array:
        return np.eye(classes)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        weighted = priors[..., None, None] * states
        effects = optimal_povm(made_positive(weighted)[0], gap=gap)
        return _certified(effects, weighted, right_answers(priors, priors.shape[-1]))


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


def is_min_error(objective: Objective) -> bool:
    return type(objective) is MinError
