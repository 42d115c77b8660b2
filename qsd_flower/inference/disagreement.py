"""Whether a lab's states differ from the other labs' by more than shot noise."""

from dataclasses import dataclass

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.designs import Design

FALSE_ALARM = 0.001  # for a whole federation of labs that agree
NOTABLE = 0.03  # a smaller difference is not flagged, however sure


class Disagreement(msgspec.Struct, frozen=True):
    """`size` is the root-mean-square Euclidean distance between the outcome distributions of a
    label and basis, less shot noise. It and `p_value` are None where no other lab overlaps."""

    size: float | None
    p_value: float | None
    flagged: bool


@dataclass(frozen=True)
class _Comparison:
    size: float
    p_value: float
    reduced_chi_square: float


def find_disagreements(design: Design, tables: Array) -> list[Disagreement]:
    """For `tables` (labs, classes, rows). One odd lab does not taint the others."""
    labs = range(len(tables))
    trusted = set(labs)

    def verdict(test: _Comparison | None) -> Disagreement:
        if test is None:
            return Disagreement(None, None, False)
        flagged = test.p_value < FALSE_ALARM / len(labs) and test.size > NOTABLE
        return Disagreement(test.size, test.p_value, flagged)

    while True:
        pooled = tables[sorted(trusted)].sum(axis=0)
        tests = [
            _compare(design, tables[lab], pooled - tables[lab] * (lab in trusted)) for lab in labs
        ]
        found = list(map(verdict, tests))
        suspects = {
            lab: test.reduced_chi_square
            for lab in trusted
            if found[lab].flagged and (test := tests[lab])
        }
        if not suspects or len(trusted) <= 2:
            return found
        trusted.remove(max(suspects, key=suspects.__getitem__))


def bases_worth(design: Design, counts: Array) -> Array:
    """How many bases' worth of rows each row's setting has: (..., rows) → (..., rows).

    A squared distance between a setting's frequencies, times this, is on the scale of one basis.
    """
    return design.totals(1.0 * (design.trials(counts) > 0)) / design.dimension


def _compare(design: Design, own: Array, rest: Array) -> _Comparison | None:
    """Over the labels and settings that both of (classes, rows) have."""
    from scipy.special import chdtrc

    n, m = design.totals(1.0 * own), design.totals(1.0 * rest)
    shared = (n > 1) & (m > 1)
    if not shared.any():
        return None
    weight, first_rows = n * m / (n + m).clip(1) * shared, (..., design.starts)
    harmonic, scale = weight[shared], bases_worth(design, own)[shared]
    own, rest, n, m = own[shared], rest[shared], n[shared], m[shared]
    p, q, pooled = own / n, rest / m, (own + rest) / (n + m)
    squares = (p - q) ** 2 - p * (1 - p) / (n - 1) - q * (1 - q) / (m - 1)
    size = np.sqrt(max((harmonic * scale * squares).sum() / weight[first_rows].sum(), 0))
    # Half a shot under each expected count keeps rare outcomes from raising a false alarm.
    chi_square = (harmonic * (p - q) ** 2 / (pooled + 0.5 / np.minimum(n, m))).sum()
    freedom = max((pooled > 0).sum() - shared[first_rows].sum(), 1)
    return _Comparison(float(size), float(chdtrc(freedom, chi_square)), chi_square / freedom)
