"""What a fit is worth to each lab. A row needs the sums, and that lab's own counts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import Assessment, assess_states
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.detection import mean_confusion
from qsd_flower.inference.disagreement import Disagreement, find_disagreements
from qsd_flower.inference.estimation import cross_validation_states
from qsd_flower.inference.fitting import Undetermined, solve_on_estimates
from qsd_flower.inference.holdout import HeldOut, estimate, share_of
from qsd_flower.inference.plan import Plan
from qsd_flower.inference.pooling import Pool, pool_labs
from qsd_flower.inference.shrinkage import shrink
from qsd_flower.inference.sums import Sum, pool_of
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.objective import confusion_of

ROUNDING = 1e-6  # what a sum in fixed point may leave of a fractional count


class LabAssessment(msgspec.Struct, frozen=True):
    """`alone` is the held-out value of the measurement fitted to this lab only, and `joined`
    that of the common one. `alone` is None where the lab's counts determine no best one.
    `gain` is positive where joining is better.

    `personal` is the held-out value of the lab's own measurement, for states that `shrinkage`
    moved from its own (0) to the pooled ones (1). `no_personal` says why there is none.
    """

    name: str
    shots: int
    labels: int
    alone_in_sample: float | None
    alone: float | None
    joined: float
    gain: float | None
    disagreement: Disagreement
    personal: float | None = None
    personal_gain: float | None = None
    shrinkage: float | None = None
    no_personal: str | None = None


class LabResult(NamedTuple):
    row: LabAssessment
    personal: Assessment | None


class Member(msgspec.Struct, frozen=True, eq=False):
    """A lab's `table` (labels, own rows), which was added to the `rows` of the pooled counts."""

    lab: int
    name: str
    design: Design
    table: Array
    rows: slice
    readout: Sequence[Array] | None


def assess_lab(
    common: Assessment, own: Member, disagreement: Disagreement, *, labs: int, seed: int
) -> LabResult:
    """The row and the personal measurement of one of `labs` labs."""
    cross, objective, priors = common.cross, common.objective, common.priors
    shots, holds = int(own.table.sum()), own.table.sum(axis=1) > 0
    alone_in_sample: float | None = common.in_sample
    alone: float | None = common.held_out.figure.value
    personal: Assessment | None = common
    joined, shrinkage, reason = common.held_out.figure.value, None, None
    if labs > 1:
        rng = keyed_rng(seed, "own folds", own.lab)
        folds = share_of(own.table, cross.folds[..., own.rows], rng)
        own_frame = Frame(own.design, own.table)
        frame, scored = _shots_that_score(common, own, own_frame, folds)
        joined = estimate(frame, cross.povms[1:], scored, priors, objective).figure.value
        states = cross_validation_states(own.design, folds) * holds[:, None, None]
        alone = alone_in_sample = personal = None
        # A lab that lacks a label can still name the others, but can balance nothing against it.
        if holds.all() or is_min_error(objective):
            with suppress(InputError):
                povms = solve_on_estimates(
                    objective,
                    cross.frame,
                    folds,
                    states,
                    priors,
                    lambda effects: HeldOut(frame, effects, scored),
                ).effects
                alone_in_sample = float(objective.value(confusion_of(povms[0], states[0]), priors))
                alone = estimate(frame, povms[1:], scored, priors, objective).figure.value
        shrunk, weights = shrink(own_frame, folds, states, cross.states, cross.folds)
        shrinkage, detector = float(weights[0]), mean_confusion([own.readout], [1])
        try:
            personal = assess_states(
                common.labels, priors, objective, frame, scored, shrunk, detector, common.missing
            )
        except Undetermined:
            reason = "its bases do not determine a best measurement"
        except InputError as error:
            reason = str(error)

    def gain(value: float | None) -> float | None:
        if alone is None or value is None:
            return None
        return alone - value if objective.is_minimised else value - alone

    value = personal.held_out.figure.value if personal else None
    row = LabAssessment(
        own.name,
        shots,
        int(holds.sum()),
        alone_in_sample,
        alone,
        joined,
        gain(joined),
        disagreement,
        personal=value,
        personal_gain=gain(value),
        shrinkage=shrinkage,
        no_personal=reason,
    )
    return LabResult(row, personal)


def over_fit_labels(counts: Counts, labels: tuple[str, ...]) -> tuple[Design, Array]:
    """A lab's design and table, over the fit's `labels`."""
    plan = Plan(labels, counts.design.dimension, (counts.outline(),))
    table = counts.statistics(plan)["counts"]
    return pool_labs(plan, ["this lab"]).labs[0], 1.0 * table


def assess_at_lab(
    common: Assessment, sums: Sequence[Sum], group: int, counts: Counts, *, lab: int, seed: int
) -> LabResult:
    """The result of a lab that sees only its `counts`, which are in `sums[group]`."""
    pool, name = pool_of(sums), f"lab-{lab}"
    own = Member(
        lab, name, *over_fit_labels(counts, common.labels), pool.rows[group], counts.readout
    )
    designs, tables = list(pool.labs), [each.folds.sum(axis=0) for each in sums]
    tables[group] = _less(tables[group], own.table)
    if (both := designs[group].background) is not None and own.design.background is not None:
        designs[group] = replace(designs[group], background=_less(both, own.design.background))
    rest = [index for index, table in enumerate(tables) if table.any()]
    parties = Pool(
        pool.design,
        [own.design, *(designs[index] for index in rest)],
        [own.rows, *(pool.rows[index] for index in rest)],
    )
    labs = sum(each.size for each in sums)
    tests = find_disagreements(parties, [own.table, *(tables[index] for index in rest)], labs)
    return assess_lab(common, own, tests[0], labs=labs, seed=seed)


def _less(total: Array, part: Array) -> Array:
    return np.where(total - part > ROUNDING, total - part, 0)


def _shots_that_score(
    common: Assessment, own: Member, own_frame: Frame, folds: Array
) -> tuple[Frame, Array]:
    """A lab's own shots, and the others' in the settings that it lacks and needs."""
    if own_frame.complete.all():
        return own_frame, folds
    frame, pooled_folds = common.cross.frame, common.cross.folds
    design, spread = frame.design, np.zeros(pooled_folds.shape)
    spread[..., own.rows] = folds
    is_own = (design.totals(spread.sum(axis=0)) > 0) | own_frame.complete[:, None]
    if design.background is not None:
        accidentals = np.zeros(is_own.shape)
        accidentals[:, own.rows] = 0 if own.design.background is None else own.design.background
        design = replace(design, background=np.where(is_own, accidentals, design.background))
    scored = np.where(is_own, spread, pooled_folds)
    own_frame = Frame(design, scored.sum(axis=0))
    # A lab's few counts can leave its brightness unknown.
    return (
        (frame, pooled_folds)
        if (own_frame.map.ranks < frame.map.ranks).any()
        else (own_frame, scored)
    )
