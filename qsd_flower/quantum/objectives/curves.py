"""The trade-offs that a limit picks one point of."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.limited import ErrorLimit, NeymanPearson
from qsd_flower.quantum.objectives.linear import MIN_ERROR

GAP = 1e-5
# The curves rise like a square root, so the points crowd near zero.
SHARES = np.linspace(0, 1, 25) ** 2


def success_against_error(states: Array, priors: Array) -> tuple[Array, Array]:
    """Errors from 0 to the minimum error, and the highest success within each."""
    errors = SHARES * max(0.0, 1 - float(MIN_ERROR.solve(states, priors, gap=GAP).value))
    objective = ErrorLimit(name="error_limit", limit=0.0)
    return errors, objective.solve_within(states, priors, errors, gap=GAP).value


def roc(states: Array) -> tuple[Array, Array]:
    """False alarms from 0 to 1, and the highest detection of the second state within each."""
    objective = NeymanPearson(name="neyman_pearson", limit=0.0)
    return SHARES.copy(), objective.solve_within(states, np.full(2, 0.5), SHARES, gap=GAP).value
