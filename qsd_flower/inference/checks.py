"""The checks that refuse a fit's or a score's counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.copies import refuse_copies
from qsd_flower.inference.disagreement import FALSE_ALARM, Disagreement
from qsd_flower.inference.estimation import likeliest_states
from qsd_flower.inference.figures import Estimate
from qsd_flower.inference.holdout import estimate
from qsd_flower.inference.misfit import find_misfit, refuse_impossible, success_is_impossible
from qsd_flower.inference.noisy import as_accidentals
from qsd_flower.inference.pooling import Pool
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.optimum import success_probability

LONG_TAILS = 4  # the noise counts as this much more variance, since χ² assumes short tails


@dataclass(frozen=True, eq=False)
class Fitted:
    """The likeliest `states` for the pooled counts, and what `povm` scored on those."""

    labels: tuple[str, ...]
    frame: Frame
    states: Array
    povm: Array
    estimate: Estimate

    def changes_success(self, pooled: Array) -> bool:
        priors = self.estimate.priors
        weighted = priors[:, None, None] * self.states
        physical = float(success_probability(self.povm[: len(priors)], weighted))
        in_sample = estimate(self.frame, self.povm[None], pooled[None], priors)
        return success_is_impossible(physical, self.estimate, in_sample)


def check_table(design: Design, table: Array, name: str) -> None:
    if table.min() < 0 or not table.any():
        raise InputError(f"{name}: counts must be 0 or more, and not all 0")
    if design.exposure is not None and table[design.exposure == 0].any():
        raise InputError(f"{name}: a row with no exposure has counts")
    if (table.any(axis=1) & (design.signal(table).sum(axis=1) <= 0)).any():
        raise InputError(f"{name}: a label has no more counts than accidentals")


def check_tables(pool: Pool, tables: Sequence[Array], names: Sequence[str]) -> None:
    for design, table, name in zip(pool.labs, tables, names, strict=True):
        check_table(design, table, name)
    refuse_copies(pool.labs, tables, names)


def check_states(
    pool: Pool,
    tables: Sequence[Array],
    fitted: Fitted,
    disagreements: Sequence[Disagreement],
    names: Sequence[str],
) -> None:
    """Refuse `tables` that no states give."""
    pooled, priors = pool.add(tables), fitted.estimate.priors
    if len(tables) == 1:
        own_states = fitted.states[None]
    elif pool.is_uniform:
        own_states = likeliest_states(pool.design, np.array(tables))
    else:
        own_states = np.array(list(map(likeliest_states, pool.labs, tables)))
    labs = zip(pool.labs, tables, own_states, (pooled[:, rows] for rows in pool.rows), strict=True)
    misfits = [find_misfit(*lab) for lab in labs]
    together = find_misfit(pool.design, pooled, fitted.states, pooled)
    # Like labs that differ add up to a mixed state. Unlike ones do not, and are only flagged.
    if not pool.is_uniform and any(
        own.p_value is not None and own.p_value < FALSE_ALARM for own in disagreements
    ):
        together = replace(together, p_value=1.0)
    changes_success = fitted.changes_success(pooled)
    refuse_impossible(misfits, together, changes_success, priors, fitted.labels, names)


def check_own_states(
    design: Design, table: Array, pooled: Array, priors: Array, labels: Sequence[str], name: str
) -> None:
    """Refuse one lab's `table` if it is far from all states, by its share of its sum `pooled`."""
    misfit = find_misfit(design, table, likeliest_states(design, table), pooled)
    refuse_impossible([misfit], misfit, False, priors, labels, [name])


def check_noisy_states(fitted: Fitted, folds: Array, noise: Array) -> None:
    """Refuse noisy sums that no states give, even with their noise."""
    pooled, priors = folds.sum(axis=0), fitted.estimate.priors
    design, counts = as_accidentals(fitted.frame.design, pooled, LONG_TAILS * len(folds) * noise)
    misfit = find_misfit(design, counts, fitted.states, counts)
    changes_success = fitted.changes_success(pooled)
    refuse_impossible([misfit], misfit, changes_success, priors, fitted.labels, ["the labs' sum"])
