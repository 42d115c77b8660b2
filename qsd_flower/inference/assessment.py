"""What a measurement is worth on the labs' counts, to all of them and to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.copies import refuse_copies
from qsd_flower.inference.detection import Detection, assess_detector, mean_confusion
from qsd_flower.inference.disagreement import FALSE_ALARM, Disagreement, find_disagreements
from qsd_flower.inference.estimation import cross_validation_states, likeliest_states
from qsd_flower.inference.holdout import Estimate, estimate_success
from qsd_flower.inference.misfit import find_misfit, refuse_impossible, success_is_impossible
from qsd_flower.inference.plan import Plan, Table, merge, outline_of, over_labels
from qsd_flower.inference.pooling import Pool, pool_labs
from qsd_flower.inference.support import Frame, best_supported_povm, describe_missing
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.optimum import success_probability

Priors = Mapping[Any, Any] | str | None


class LabAssessment(msgspec.Struct, frozen=True):
    """`alone` is the held-out success of the measurement fitted to this lab only, and `joined`
    that of the common one. `alone` is None where the lab's counts determine no best one."""

    name: str
    shots: int
    labels: int
    alone_in_sample: float | None
    alone: float | None
    joined: float
    gain: float | None
    disagreement: Disagreement


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """`weighted` (1 + folds, classes, d, d) is from all shots, then all but each of `folds`."""

    frame: Frame
    weighted: Array
    folds: Array


@dataclass(frozen=True, eq=False)
class Assessment:
    """`povm` and `states` (classes, d, d) are fitted to all the shots."""

    labels: tuple[str, ...]
    priors: Array
    povm: Array
    states: Array
    held_out: Estimate
    in_sample: float
    missing: str
    labs: list[LabAssessment]
    detection: Detection | None
    cross: CrossValidation

    @property
    def confusion(self) -> Array | None:
        """That of the labs' calibrated detectors."""
        return self.detection.reading.confusion if self.detection else None


@dataclass(frozen=True, eq=False)
class _Fitted:
    """The likeliest `states` for the pooled counts, and what `povm` scored on those."""

    labels: tuple[str, ...]
    frame: Frame
    states: Array
    povm: Array
    estimate: Estimate


def assess(
    plan: Plan, statistics: Sequence[Mapping[str, Array]], priors: Priors, names: Sequence[str]
) -> Assessment:
    """Fit one measurement to every lab's `Counts.statistics`, and cross-validate it."""
    pool, folds = (
        pool_labs(plan, names),
        [np.asarray(own["counts"], float) for own in statistics],
    )
    for name, own in zip(names, folds, strict=True):
        if own.min() < 0 or not own.any():
            raise InputError(f"{name}: counts must be 0 or more, and not all 0")
    tables, pooled_folds = [own.sum(axis=0) for own in folds], pool.add(folds)
    _check_tables(pool, tables, names)
    design, pooled = pool.design, pooled_folds.sum(axis=0)
    weights, frame = resolve_priors(priors, plan, pooled), Frame(design, pooled)
    missing = describe_missing(frame, plan.labels)
    states = cross_validation_states(design, pooled_folds)
    weighted = weights[:, None, None] * states
    povms = best_supported_povm(weighted, frame) if frame.is_informative else None
    if povms is None:
        raise InputError(f"these counts do not determine a best measurement: {missing}")
    held_out = estimate_success(frame, povms[1:], pooled_folds, weights)
    disagreements = find_disagreements(pool, tables)
    fitted = _Fitted(plan.labels, frame, states[0], povms[0], held_out)
    _check_states(pool, tables, fitted, disagreements, names)
    in_sample = float(success_probability(povms[0], weighted[0]))

    def assess_lab(lab: int) -> LabAssessment:
        table = tables[lab]
        holds = table.any(axis=1)
        alone_in_sample: float | None = in_sample
        alone: float | None = held_out.success
        joined = held_out.success
        if len(names) > 1:
            own_frame, scored = _shots_that_score(pool, folds, lab, frame, pooled_folds)
            joined = estimate_success(own_frame, povms[1:], scored, weights).success
            own_states = cross_validation_states(pool.labs[lab], folds[lab])
            own_weighted = (weights * holds)[:, None, None] * own_states
            alone = alone_in_sample = None
            if (own_povms := best_supported_povm(own_weighted, frame)) is not None:
                alone_in_sample = float(success_probability(own_povms[0], own_weighted[0]))
                alone = estimate_success(own_frame, own_povms[1:], scored, weights).success
        gain = None if alone is None else joined - alone
        shots, labels = int(table.sum()), int(holds.sum())
        return LabAssessment(
            names[lab], shots, labels, alone_in_sample, alone, joined, gain, disagreements[lab]
        )

    labs = list(map(assess_lab, range(len(names))))
    detection = None
    if (confusion := mean_confusion(plan.readouts, [own.sum() for own in tables])) is not None:
        detection = assess_detector(confusion, frame, weighted, povms, pooled_folds, weights)
    return Assessment(
        plan.labels,
        weights,
        povms[0],
        states[0],
        held_out,
        in_sample,
        missing,
        labs,
        detection,
        CrossValidation(frame, weighted, pooled_folds),
    )


def assess_povm(
    plan: Plan, tables: Sequence[Array], povm: Array, priors: Array, names: Sequence[str]
) -> Estimate:
    """The success of `povm` on each lab's table (classes, own rows), which it was not fitted to."""
    pool = pool_labs(plan, names)
    _check_tables(pool, tables, names)
    design, pooled = pool.design, pool.add(tables)
    frame = Frame(design, pooled)
    if not frame.determines(povm):
        raise InputError(f"these counts cannot score it: {describe_missing(frame, plan.labels)}")
    estimate = estimate_success(frame, povm[None], pooled[None], priors)
    fitted = _Fitted(plan.labels, frame, likeliest_states(design, pooled), povm, estimate)
    _check_states(
        pool, tables, fitted, [] if pool.is_uniform else find_disagreements(pool, tables), names
    )
    return estimate


def score_counts(
    labs: Sequence[Table],
    labels: Sequence[str],
    povm: Array,
    priors: Priors | Array,
    names: Sequence[str],
) -> Estimate:
    """The success on the labs' `Counts` of `povm` (labels, d, d), which was not fitted to them."""
    plan = merge([outline_of(counts) for counts in labs], names)
    if plan.dimension != (size := povm.shape[-1]):
        raise InputError(f"the measurement has dimension {size}, the counts {plan.dimension}")
    for label in set(plan.labels) - set(labels):
        raise InputError(f"the measurement has no label {label!r}")
    plan = msgspec.structs.replace(plan, labels=tuple(labels))
    tables = [over_labels(counts.table, counts.labels, labels) for counts in labs]
    if not isinstance(priors, np.ndarray):
        priors = resolve_priors(priors, plan, np.concatenate(tables, axis=1))
    return assess_povm(plan, tables, povm, priors, names)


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


def _shots_that_score(
    pool: Pool, folds: Sequence[Array], lab: int, frame: Frame, pooled_folds: Array
) -> tuple[Frame, Array]:
    """A lab's own shots, and the others' in the settings that it lacks and needs."""
    own_frame = Frame(pool.labs[lab], folds[lab].sum(axis=0))
    if own_frame.complete.all():
        return own_frame, folds[lab]
    design, own = pool.design, pool.add(folds, [lab])
    is_own = (design.totals(own.sum(axis=0)) > 0) | own_frame.complete[:, None]
    if (
        design.background is not None
        and (accidentals := pool.design_of([lab]).background) is not None
    ):
        design = replace(design, background=np.where(is_own, accidentals, design.background))
    scored = np.where(is_own, own, pooled_folds)
    own_frame = Frame(design, scored.sum(axis=0))
    # A lab's few counts can leave its brightness unknown.
    return (
        (frame, pooled_folds)
        if (own_frame.map.ranks < frame.map.ranks).any()
        else (own_frame, scored)
    )


def _check_tables(pool: Pool, tables: Sequence[Array], names: Sequence[str]) -> None:
    for name, design, table in zip(names, pool.labs, tables, strict=True):
        if design.exposure is not None and table[design.exposure == 0].any():
            raise InputError(f"{name}: a row with no exposure has counts")
        if (table.any(axis=1) & (design.signal(table).sum(axis=1) <= 0)).any():
            raise InputError(f"{name}: a label has no more counts than accidentals")
    refuse_copies(pool.labs, tables, names)


def _check_states(
    pool: Pool,
    tables: Sequence[Array],
    fitted: _Fitted,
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
    physical = float(success_probability(fitted.povm, priors[:, None, None] * fitted.states))
    in_sample = estimate_success(fitted.frame, fitted.povm[None], pooled[None], priors)
    changes_success = success_is_impossible(physical, fitted.estimate, in_sample)
    refuse_impossible(misfits, together, changes_success, priors, fitted.labels, names)
