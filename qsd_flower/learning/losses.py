"""A linear objective as a learner uses it."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.quantum.objectives.objective import Objective


def losses(objective: Objective, classes: int) -> Array:
    """Of answer j on state k, at [k, j]: from 0 to 1, so that a step's size suits any unit."""
    assert isinstance(objective, Linear)
    table = objective.table(classes) * (1.0 if objective.is_minimised else -1.0)
    regrets = table - table.min(axis=1, keepdims=True)
    return regrets / (regrets.max() or 1)


def rewarded_states(objective: Objective, states: Array, priors: Array) -> Array:
    """R (..., answers, d, d), such that Σ_j Tr(E_j R_j) is 1 less the mean of `losses`."""
    gains = priors[..., None] * (1 - losses(objective, priors.shape[-1]))
    return np.einsum("...kj,...kab->...jab", gains, states)
