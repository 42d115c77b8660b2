"""Trying a quick solver first, and a sure one on what it leaves unproven."""

from collections.abc import Callable, Sequence

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.objective import Optimum


def first_proven(
    solvers: Sequence[Callable[..., Optimum]], *problems: Array, gap: float
) -> Optimum:
    """Each of `solvers` takes `problems` (batch, ...) and `gap`."""
    best = solvers[0](*problems, gap=gap)
    for solve in solvers[1:]:
        if not (left := ~(best.gap <= gap)).any():
            break
        found = solve(*(part[left] for part in problems), gap=gap)
        kept = closer(Optimum(*(field[left] for field in vars(best).values())), found)
        best = replaced(best, left, kept)
    return best


def replaced(whole: Optimum, chosen: Array, part: Optimum) -> Optimum:
    """`whole`, with `part` for the `chosen` problems."""
    pairs = list(zip(vars(whole).values(), vars(part).values(), strict=True))
    fields = [old.astype(np.result_type(old, new)) for old, new in pairs]
    for field, (_, new) in zip(fields, pairs, strict=True):
        field[chosen] = new
    return Optimum(*fields)


def closer(first: Optimum, second: Optimum) -> Optimum:
    """For each problem, the one with the smaller gap."""
    better = ~(first.gap <= second.gap)
    return replaced(first, better, Optimum(*(field[better] for field in vars(second).values())))
