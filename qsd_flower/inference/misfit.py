"""Counts that no quantum state could give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.disagreement import bases_worth
from qsd_flower.inference.figures import Estimate
from qsd_flower.quantum.designs import Design

FALSE_ALARM = 1e-4  # for all the tables of a fit
FAR = 0.03  # real apparatus drifts by less than this distance
NEGLIGIBLE = 0.002  # a change in the success
ENOUGH_SHOTS = 1000  # settings with more count alike, so that a large one hides no other


@dataclass(frozen=True, eq=False)
class Misfit:
    """How far a table is from its likeliest states.

    `distances` (classes,) are on the scale of `Disagreement.size`, and `worst` is the class with
    the least chance of its counts.
    """

    p_value: float
    distances: Array
    worst: int


def find_misfit(design: Design, counts: Array, states: Array, pooled: Array) -> Misfit:
    """For `counts` (classes, rows). A setting's distance counts by its share of `pooled`."""
    from scipy.special import chdtrc

    shots, observed = design.totals(1.0 * counts), design.shares(counts)
    p = design.shares(design.means(counts, states))
    # Half a shot under each expected count keeps rare outcomes from raising a false alarm.
    chi_square = ((counts - shots * p) ** 2 / (shots * p + 0.5)).sum(axis=1)
    freedom = (shots * p * (1 - p) / (shots * p + 0.5)).sum(axis=1).clip(1)
    each = chdtrc(freedom, chi_square)
    p_value = 2 * min(each.min() * len(each), chdtrc(freedom.sum(), chi_square.sum()))

    squares = (observed - p) ** 2 - observed * (1 - observed) / (shots - 1).clip(1)
    squares *= bases_worth(design, counts) * (shots / design.totals(pooled).clip(1)) ** 2
    weights = (shots - 1).clip(0, ENOUGH_SHOTS)
    means = (weights * squares).sum(axis=1) / weights[:, design.starts].sum(axis=1).clip(1)
    return Misfit(float(p_value), np.sqrt(means.clip(0)), int((chi_square / freedom).argmax()))


def success_is_impossible(physical: float, held_out: Estimate, in_sample: Estimate) -> bool:
    """Whether the likeliest states' success is clearly outside the counts' own two estimates."""
    low, high = held_out.ci95
    margin = max(held_out.success - low, high - held_out.success, NEGLIGIBLE)
    estimates = held_out.linear, in_sample.linear
    return not min(estimates) - margin <= physical <= max(estimates) + margin


def refuse_impossible(
    misfits: Sequence[Misfit],
    pooled: Misfit,
    changes_success: bool,
    priors: Array,
    labels: Sequence[str],
    names: Sequence[str],
) -> None:
    """Refuse a misfit that is beyond chance, if it is far or the pooled one changes the success."""

    def is_sure(misfit: Misfit) -> bool:
        return misfit.p_value < FALSE_ALARM / (1 + len(misfits))

    def is_far(misfit: Misfit) -> bool:
        return is_sure(misfit) and float(priors @ misfit.distances) > FAR

    culprits = [lab for lab, misfit in enumerate(misfits) if is_far(misfit)]
    if not culprits and not is_far(pooled) and not (changes_success and is_sure(pooled)):
        return
    culprits = culprits or [lab for lab, misfit in enumerate(misfits) if is_sure(misfit)]
    if not culprits:
        raise InputError(
            f"no quantum states give the labs' counts of {labels[pooled.worst]!r} together; check "
            "that every lab means the same states by its labels"
        )
    lab = max(culprits, key=lambda lab: priors @ misfits[lab].distances)
    raise InputError(
        f"{names[lab]}: no quantum states give the counts of {labels[misfits[lab].worst]!r}. "
        "If outcomes were counted one at a time, write a projector table: label,projector,count "
        "with H, V, D, A, R or L, and seconds if exposures differ. Otherwise check the labels and "
        "bases"
    )
