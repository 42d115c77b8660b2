"""`objective=minimax`. Its multipliers are the least favourable priors."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.attempts import first_proven
from qsd_flower.quantum.objectives.constrained import roof_bound, solve_program, traces
from qsd_flower.quantum.objectives.iteration import SMALL, iterate
from qsd_flower.quantum.objectives.objective import Objective, Optimum, right_answers
from qsd_flower.quantum.objectives.span import in_span
from qsd_flower.quantum.objectives.two_states import best_detection
from qsd_flower.quantum.optimum import upper_bound


class Minimax(Objective):
    title: ClassVar[str] = "Worst label's success"
    uses_priors: ClassVar[bool] = False

    def value(self, confusion: Array, priors: Array) -> Array:
        return confusion.diagonal(axis1=-2, axis2=-1).min(axis=-1)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        return in_span(partial(_solve, gap=gap), states)


def _solve(states: Array, gap: float) -> Optimum:
    quick = [_of_two] if states.shape[1] == 2 else [_iterated] * (states.shape[-1] > SMALL)
    return first_proven([*quick, _interior], states, gap=gap)


def _of_two(states: Array, gap: float) -> Optimum:
    found = best_detection(states, np.ones(len(states)), gap, tilt=1)
    return replace(found, value=traces(found.effects, states).min(axis=-1))


def _iterated(states: Array, gap: float) -> Optimum:
    def steer(successes: Array, logs: Array) -> tuple[Array, Array]:
        lag = (_shares(logs) * successes).sum(axis=-1, keepdims=True) - successes
        return _shares(logs + 2 * lag), logs + lag.clip(-1, 1)

    def certify(effects: Array, priors: Array) -> Optimum:
        bound = upper_bound(effects, priors[..., None, None] * states)
        rewards = right_answers(priors, states.shape[1])
        return Optimum(effects, traces(effects, states).min(axis=-1), bound, rewards)

    return iterate(None, states, steer, certify, gap)


def _interior(states: Array, gap: float) -> Optimum:
    batch, classes = states.shape[:2]
    effects, roof, priors = solve_program(
        0 * states, -states, np.eye(classes), np.zeros((batch, classes)), gap, level=True
    )
    rewards = right_answers(priors / priors.sum(axis=-1, keepdims=True), classes)
    value = traces(effects, states).min(axis=-1)
    return Optimum(effects, value, roof_bound(roof, rewards, states), rewards)


def _shares(logs: Array) -> Array:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
