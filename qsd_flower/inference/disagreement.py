"""Whether a lab's states differ from the other labs' by more than shot noise."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array

FALSE_ALARM = 0.001  # for a whole federation of labs that agree
NOTABLE = 0.03  # a smaller difference is not flagged, however sure


@dataclass(frozen=True)
class Disagreement:
    """`size` is the root-mean-square Euclidean distance between the outcome distributions of a
    label and basis, less shot noise. It and `p_value` are None where no other lab overlaps."""

    size: float | None
    p_value: float | None
    flagged: bool


def find_disagreements(tables: Array) -> list[Disagreement]:
    """For `tables` (labs, classes, bases, outcomes). One odd lab does not taint the others."""
    labs = range(len(tables))
    trusted = set(labs)
    while True:
        pooled = tables[sorted(trusted)].sum(axis=0)
        tests = [_compare(tables[lab], pooled - tables[lab] * (lab in trusted)) for lab in labs]
        found = [
            Disagreement(None, None, False)
            if test is None
            else Disagreement(*test[:2], test[1] < FALSE_ALARM / len(labs) and test[0] > NOTABLE)
            for test in tests
        ]
        suspects = {lab: test[2] for lab in trusted if found[lab].flagged and (test := tests[lab])}
        if not suspects or len(trusted) <= 2:
            return found
        trusted.remove(max(suspects, key=suspects.__getitem__))


def _compare(own: Array, rest: Array) -> tuple[float, float, float] | None:
    """The size, p-value and χ² per degree of freedom, over the labels and bases of both."""
    from scipy.special import chdtrc

    shared = (own.sum(axis=-1) > 1) & (rest.sum(axis=-1) > 1)
    if not shared.any():
        return None
    own, rest = own[shared], rest[shared]
    n, m = own.sum(axis=1, keepdims=True), rest.sum(axis=1, keepdims=True)
    p, q, pooled = own / n, rest / m, (own + rest) / (n + m)
    harmonic = n * m / (n + m)
    squares = (p - q) ** 2 - p * (1 - p) / (n - 1) - q * (1 - q) / (m - 1)
    size = np.sqrt(max((harmonic * squares).sum() / harmonic.sum(), 0))
    # Half a shot under each expected count keeps rare outcomes from raising a false alarm.
    chi_square = (harmonic * (p - q) ** 2 / (pooled + 0.5 / np.minimum(n, m))).sum()
    freedom = max((pooled > 0).sum() - len(pooled), 1)
    return float(size), float(chdtrc(freedom, chi_square)), float(chi_square / freedom)
