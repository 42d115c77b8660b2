"""Tables that are too alike to hold different shots."""

from collections.abc import Sequence

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.designs import Design

COINCIDENCE = 0.001  # the chance that any two independent tables are taken for copies


def refuse_copies(designs: Sequence[Design], tables: Sequence[Array], names: Sequence[str]) -> None:
    """Compare all labs whose `tables` (classes, rows) have one layout, whatever their effects."""
    alike: dict[bytes, list[int]] = {}
    for lab, design in enumerate(designs):
        alike.setdefault(design.lengths.tobytes(), []).append(lab)
    for labs in alike.values():
        own = np.array([tables[lab] for lab in labs])
        _refuse_among(designs[labs[0]], own, [names[lab] for lab in labs])


def _refuse_among(design: Design, tables: Array, names: Sequence[str]) -> None:
    """Refuse two of `tables` (labs, classes, rows) that match in more settings than chance can."""
    labs = len(tables)
    if labs < 2:
        return
    shots = design.by_setting(tables).reshape(labs, -1)
    log_chances = log_chance_of_equal(design, tables).reshape(labs, -1)
    # Equal rows give equal sums of these weights, and unequal rows practically never do.
    weights = np.random.default_rng(0).integers(1 << 63, size=design.rows, dtype=np.uint64)
    marks = design.by_setting(tables.astype(np.uint64) * weights).reshape(labs, -1)
    for lab in range(1, labs):
        comparable = (shots[:lab] == shots[lab]) & (shots[lab] > 0)
        equal = comparable & (marks[:lab] == marks[lab])
        candidates, matches = comparable.sum(axis=1), equal.sum(axis=1)
        # Chance could have picked any of the settings, and any number of them.
        ways = _log_choose(candidates, matches) + 2 * np.log1p(candidates - matches)
        log_chance = equal @ log_chances[lab] + ways
        if log_chance.min() < np.log(COINCIDENCE / (labs * (labs - 1) / 2)):
            raise InputError(
                f"{names[log_chance.argmin()]} and {names[lab]} hold the same counts, which chance "
                "cannot explain; a copy's shots would count as new ones"
            )


def log_chance_of_equal(design: Design, counts: Array) -> Array:
    """log Π_r C(2n_r, n_r) / C(2N, N): (..., rows) → (..., settings).

    That is the chance that two sets of N shots are equal, given their sum.
    """
    shots = design.by_setting(counts)
    return design.by_setting(_log_choose(2 * counts, counts)) - _log_choose(2 * shots, shots)


def _log_choose(total: Array, chosen: Array) -> Array:
    from scipy.special import gammaln

    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
