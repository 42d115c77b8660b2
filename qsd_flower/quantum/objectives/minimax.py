"""`objective=minimax`."""

from functools import partial
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.constrained import roof_bound, solve_program
from qsd_flower.quantum.objectives.objective import Objective, Optimum, confusion_of, right_answers
from qsd_flower.quantum.objectives.span import in_span


class Minimax(Objective):
    title: ClassVar[str] = "Worst label's success"
    uses_priors: ClassVar[bool] = False

    def value(self, confusion: Array, priors: Array) -> Array:
        return confusion.diagonal(axis1=-2, axis2=-1).min(axis=-1)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        return in_span(partial(self._solve, gap=gap), states)

    def _solve(self, states: Array, gap: float) -> Optimum:
        """The multipliers are the least favourable priors."""
        batch, classes = states.shape[:2]
        effects, roof, priors = solve_program(
            0 * states, -states, np.eye(classes), np.zeros((batch, classes)), gap, level=True
        )
        rewards = right_answers(priors / priors.sum(axis=-1, keepdims=True), classes)
        value = self.value(confusion_of(effects, states), priors)
        return Optimum(effects, value, roof_bound(roof, rewards, states), rewards)
