"""Whether a lab's states differ from the other labs' by more than shot noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.estimation import likeliest_states
from qsd_flower.inference.pooling import Pool
from qsd_flower.inference.support import Frame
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


def find_disagreements(
    pool: Pool, tables: Sequence[Array], among: int | None = None
) -> list[Disagreement]:
    """For each lab's table (classes, own rows). One odd lab does not taint the others.

    Where some tables are sums, `among` is the number of labs behind them all.
    """
    labs = range(len(tables))
    trusted = set(labs)

    def verdict(test: _Comparison | None) -> Disagreement:
        if test is None:
            return Disagreement(None, None, False)
        flagged = test.p_value < FALSE_ALARM / (among or len(labs)) and test.size > NOTABLE
        return Disagreement(test.size, test.p_value, flagged)

    while True:
        if pool.is_uniform:
            pooled = pool.add(tables, sorted(trusted))
            rests = (pooled - tables[lab] * (lab in trusted) for lab in labs)
            tests = [_compare(pool.design, *pair) for pair in zip(tables, rests, strict=True)]
        else:
            tests = [_compare_states(pool, tables, lab, sorted(trusted - {lab})) for lab in labs]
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


@dataclass(frozen=True, eq=False)
class _Fit:
    """The `states` of some labs' `counts` (classes, rows), without the settings of no use."""

    frame: Frame
    counts: Array
    states: Array

    def log_likelihood(self, states: Array) -> Array:
        """(classes,), with a twentieth of a count under each mean, to temper rare outcomes."""
        means = self.frame.design.means(self.counts, states) * (self.frame.trials > 0)
        return ((self.counts + 0.05) * np.log(means + 0.05) - means).sum(axis=1)


def _fit(pool: Pool, tables: Sequence[Array], labs: Sequence[int]) -> _Fit:
    design, counts = pool.design_of(labs), pool.add(tables, labs)
    design, rows = design.part(design.by_setting(counts.sum(axis=0)) > 0)
    frame = Frame(design, counts[:, rows])
    counts = counts[:, rows] * (frame.trials > 0) * frame.has_traces[:, None]
    return _Fit(frame, counts, likeliest_states(design, counts))


def _compare_states(
    pool: Pool, tables: Sequence[Array], lab: int, others: list[int]
) -> _Comparison | None:
    """For unlike apparatus: how much likelier two sets of states make the counts than one does."""
    from scipy.special import chdtrc

    if not others:
        return None
    own, rest, both = (_fit(pool, tables, labs) for labs in ([lab], others, [lab, *others]))
    maps = own.frame.map, rest.frame.map, both.frame.map
    overlap = np.minimum(maps[0].ranks, maps[1].ranks)
    if all(each.is_exact for each in maps):
        overlap = maps[0].ranks + maps[1].ranks - maps[2].ranks
    n, m = own.counts.sum(axis=1, dtype=float), rest.counts.sum(axis=1, dtype=float)
    if not (shared := (overlap > 1) & (n > 1) & (m > 1)).any():
        return None
    gains = sum(f.log_likelihood(f.states) - f.log_likelihood(both.states) for f in (own, rest))
    chi_square, freedom = max(2 * np.sum(gains * shared), 0), (overlap - 1)[shared].sum()
    # In a basis with even chances, χ² is the squared distance times d·nm / (n + m).
    scale = pool.design.dimension * (n * m / (n + m).clip(1))[shared].sum()
    size = np.sqrt(max(chi_square - freedom, 0) / scale)
    return _Comparison(float(size), float(chdtrc(freedom, chi_square)), chi_square / freedom)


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
