"""Circuits for any objective."""

from typing import Any

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.linear import MinError
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.shortest import dilate, shortest_circuits


def circuits_for(
    objective: Objective, states: Array, priors: Array, effects: Array, **options: Any
) -> list[Candidate]:
    """As `shortest_circuits`, for the objective's optimal `effects`. The last meets its limit."""
    if type(objective) is MinError:
        return shortest_circuits(priors[:, None, None] * states, effects, **options)
    success = success_of(confusion_of(effects, states), priors)
    return [Candidate(dilate(effects), float(success), searched=False)]
