"""`objective=minimax`."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.mixing import best_mixture
from qsd_flower.quantum.objectives.objective import Objective, Optimum, right_answers


class Minimax(Objective):
    title: ClassVar[str] = "Worst label's success"
    uses_priors: ClassVar[bool] = False

    def value(self, confusion: Array, priors: Array) -> Array:
        return confusion.diagonal(axis1=-2, axis2=-1).min(axis=-1)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        classes = states.shape[-3]
        return best_mixture(states, right_answers(np.eye(classes), classes), None)
