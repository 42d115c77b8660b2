"""What a measurement is worth on the sums of the labs' counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.checks import Fitted, check_noisy_states, check_states, check_tables
from qsd_flower.inference.detection import Detection, assess_detector, mean_confusion
from qsd_flower.inference.disagreement import find_disagreements
from qsd_flower.inference.estimation import cross_validation_states, likeliest_states
from qsd_flower.inference.figures import Estimate
from qsd_flower.inference.fitting import Solved, Undetermined, solve_on_estimates
from qsd_flower.inference.holdout import HeldOut, estimate
from qsd_flower.inference.noisy import above_the_noise, noisy_states
from qsd_flower.inference.plan import Plan, Table, merge, outline_of, over_labels
from qsd_flower.inference.pooling import Pool, pool_labs
from qsd_flower.inference.sums import Sum, plan_of, pool_of
from qsd_flower.inference.support import Frame, describe_missing
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective, confusion_of

Priors = Mapping[Any, Any] | str | None
PlainPriors = dict[str, float | str | None] | str | None


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The operators are (1 + folds, classes, d, d): from all shots, then all but each fold."""

    frame: Frame
    states: Array
    weighted: Array
    povms: Array
    folds: Array


@dataclass(frozen=True, eq=False)
class Assessment:
    """`povm` (answers, d, d) and `states` (classes, d, d) are fitted to all the shots.

    `objective` is the one that was asked for, and `solved` has the one that was solved.
    """

    labels: tuple[str, ...]
    priors: Array
    povm: Array
    states: Array
    held_out: Estimate
    in_sample: float
    missing: str
    detection: Detection | None
    cross: CrossValidation
    objective: Objective
    solved: Solved

    @property
    def confusion(self) -> Array | None:
        """That of the labs' calibrated detectors."""
        return self.detection.reading.confusion if self.detection else None

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.labels, self.cross.frame, self.states, self.povm, self.held_out)


def assess(sums: Sequence[Sum], priors: Priors, objective: Objective = MIN_ERROR) -> Assessment:
    """Fit one measurement to the sums, and cross-validate it."""
    plan, pool = plan_of(sums), pool_of(sums)
    objective.check(len(plan.labels))
    fit = partial(_assess, plan, pool, priors, objective)
    if not any(each.noise for each in sums):
        return fit(pool.design, pool.add([each.folds for each in sums]))
    try:
        return fit(*above_the_noise(pool, sums, faint=False))
    except InputError:
        return fit(*above_the_noise(pool, sums, faint=True))


def _assess(
    plan: Plan,
    pool: Pool,
    priors: Priors,
    objective: Objective,
    design: Design,
    folds: Array,
    noise: Array | None = None,
) -> Assessment:
    pooled = folds.sum(axis=0)
    frame = Frame(design, pooled, noise)
    if (missing := describe_missing(frame, plan.labels)) and noise is not None:
        missing += ", or too few to show above the noise of privacy.epsilon"
    undetermined = InputError(f"these counts do not determine a best measurement: {missing}")
    weights = resolve_priors(priors, plan, pooled) if pooled.any() else None
    if weights is None or not frame.is_informative:
        raise undetermined
    if noise is None:
        states = cross_validation_states(design, folds)
    else:
        states = noisy_states(design, folds, noise)
    shots = [pooled[:, rows].sum() for rows in pool.rows]
    confusion = mean_confusion(plan.readouts, shots)
    try:
        return assess_states(
            plan.labels, weights, objective, frame, folds, states, confusion, missing
        )
    except Undetermined:
        raise undetermined from None


def assess_states(
    labels: tuple[str, ...],
    priors: Array,
    objective: Objective,
    frame: Frame,
    folds: Array,
    states: Array,
    confusion: Array | None,
    missing: str,
) -> Assessment:
    """The best measurement for `states`, which are from all of `folds` and then all but each."""
    solved = solve_on_estimates(
        objective, frame, folds, states, priors, lambda own: HeldOut(frame, own, folds)
    )
    povms, detection = solved.effects, None
    held_out = estimate(frame, povms[1:], folds, priors, objective)
    if confusion is not None:
        detection = assess_detector(confusion, frame, solved, folds, priors, objective)
    in_sample = float(objective.value(confusion_of(povms[0], states[0]), priors))
    cross = CrossValidation(frame, states, priors[:, None, None] * states, povms, folds)
    return Assessment(
        labels,
        priors,
        povms[0],
        states[0],
        held_out,
        in_sample,
        missing,
        detection,
        cross,
        objective,
        solved,
    )


def assess_and_check(
    sums: Sequence[Sum], priors: Priors, objective: Objective = MIN_ERROR
) -> Assessment:
    """`assess`, with the checks that need no single lab's table."""
    if any(each.noise for each in sums):
        common = assess(sums, priors, objective)
        assert common.cross.frame.noise is not None
        check_noisy_states(common.fitted, common.cross.folds, common.cross.frame.noise)
        return common
    pool, titles = pool_of(sums), [each.title for each in sums]
    tables = [each.folds.sum(axis=0) for each in sums]
    check_tables(pool, tables, titles)
    common = assess(sums, priors, objective)
    disagreements = [] if pool.is_uniform else find_disagreements(pool, tables)
    check_states(pool, tables, common.fitted, disagreements, titles)
    return common


def assess_povm(
    plan: Plan,
    tables: Sequence[Array],
    povm: Array,
    priors: Array,
    names: Sequence[str],
    objective: Objective,
) -> Estimate:
    """The figures of `povm` on each lab's table (classes, own rows), which it was not fitted to."""
    pool = pool_labs(plan, names)
    check_tables(pool, tables, names)
    design, pooled = pool.design, pool.add(tables)
    frame = Frame(design, pooled)
    if not frame.determines(povm):
        raise InputError(f"these counts cannot score it: {describe_missing(frame, plan.labels)}")
    scored = estimate(frame, povm[None], pooled[None], priors, objective)
    fitted = Fitted(plan.labels, frame, likeliest_states(design, pooled), povm, scored)
    check_states(
        pool, tables, fitted, [] if pool.is_uniform else find_disagreements(pool, tables), names
    )
    return scored


def score_counts(
    labs: Sequence[Table],
    labels: Sequence[str],
    povm: Array,
    priors: Priors | Array,
    names: Sequence[str],
    objective: Objective = MIN_ERROR,
) -> Estimate:
    """The figures on the labs' `Counts` of `povm` (answers, d, d), which was not fitted to them."""
    plan = merge([outline_of(counts) for counts in labs], names)
    if plan.dimension != (size := povm.shape[-1]):
        raise InputError(f"the measurement has dimension {size}, the counts {plan.dimension}")
    for label in set(plan.labels) - set(labels):
        raise InputError(f"the measurement has no label {label!r}")
    plan = msgspec.structs.replace(plan, labels=tuple(labels))
    tables = [over_labels(counts.table, counts.labels, labels) for counts in labs]
    if not isinstance(priors, np.ndarray):
        priors = resolve_priors(priors, plan, np.concatenate(tables, axis=1))
    return assess_povm(plan, tables, povm, priors, names, objective)


def plain_priors(priors: Priors) -> PlainPriors:
    """As they can travel in a message."""
    if not isinstance(priors, Mapping):
        return None if priors is None else str(priors)
    return {
        str(label): None if own is None else float(own) if isinstance(own, Real) else str(own)
        for label, own in priors.items()
    }


def resolve_priors(priors: Priors, plan: Plan, pooled: Array) -> Array:
    """In the order of the plan's labels. "observed" is their shares of `pooled` (classes, rows)."""
    if priors == "observed":
        if plan.exposure:
            raise InputError("priors: a projector table has no shots to observe them from")
        return pooled.sum(axis=1) / pooled.sum()
    if priors is None or priors == "equal":
        priors = {}
    if not isinstance(priors, Mapping):
        raise InputError(
            f'priors: expected a dict by label, "equal" or "observed", got {priors!r:.60}'
        )
    return checked_priors({str(label): prior for label, prior in priors.items()}, plan.labels)
