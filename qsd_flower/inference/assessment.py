"""What a measurement is worth on the labs' counts, to all of them and to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.copies import refuse_copies
from qsd_flower.inference.disagreement import Disagreement, find_disagreements
from qsd_flower.inference.estimation import likeliest_states
from qsd_flower.inference.holdout import Estimate, estimate_success, training_tables
from qsd_flower.inference.misfit import find_misfit, refuse_impossible, success_is_impossible
from qsd_flower.inference.plan import Plan, Table, merge, outline_of, over_labels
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


def assess(
    plan: Plan, statistics: Sequence[Mapping[str, Array]], priors: Priors, names: Sequence[str]
) -> Assessment:
    """Fit one measurement to every lab's `Counts.statistics`, and cross-validate it."""
    design = plan.labs[0].apparatus.design()
    folds = np.array([own["counts"] for own in statistics], np.int64)
    tables, pooled_folds = folds.sum(axis=1), folds.sum(axis=0)
    for name, own in zip(names, folds, strict=True):
        if own.min() < 0 or not own.any():
            raise InputError(f"{name}: counts must be 0 or more, and not all 0")
    refuse_copies(design, tables, names)
    pooled = tables.sum(axis=0)
    weights, frame = resolve_priors(priors, plan, pooled), Frame(design, pooled)
    missing = describe_missing(frame, plan.labels)
    states = likeliest_states(design, training_tables(pooled_folds))
    weighted = weights[:, None, None] * states
    povms = best_supported_povm(weighted, frame) if frame.is_informative else None
    if povms is None:
        raise InputError(f"these counts do not determine a best measurement: {missing}")
    held_out = estimate_success(frame, povms[1:], pooled_folds, weights)
    _check_states(plan, tables, states[0], povms[0], held_out, weights, names)
    in_sample = float(success_probability(povms[0], weighted[0]))

    def assess_lab(name: str, own: Array, disagreement: Disagreement) -> LabAssessment:
        table = own.sum(axis=0)
        holds = table.any(axis=1)
        alone_in_sample: float | None = in_sample
        alone: float | None = held_out.success
        joined = held_out.success
        if len(names) > 1:
            # A lab is scored on its own shots, and on the others' where it has none.
            scored = np.where(design.totals(table) > 0, own, pooled_folds)
            own_frame = Frame(design, scored.sum(axis=0))
            joined = estimate_success(own_frame, povms[1:], scored, weights).success
            own_states = likeliest_states(design, training_tables(own))
            own_weighted = (weights * holds)[:, None, None] * own_states
            alone = alone_in_sample = None
            if (own_povms := best_supported_povm(own_weighted, frame)) is not None:
                alone_in_sample = float(success_probability(own_povms[0], own_weighted[0]))
                alone = estimate_success(own_frame, own_povms[1:], scored, weights).success
        gain = None if alone is None else joined - alone
        shots, labels = int(table.sum()), int(holds.sum())
        return LabAssessment(
            name, shots, labels, alone_in_sample, alone, joined, gain, disagreement
        )

    labs = list(map(assess_lab, names, folds, find_disagreements(design, tables)))
    return Assessment(plan.labels, weights, povms[0], states[0], held_out, in_sample, missing, labs)


def assess_povm(
    plan: Plan, tables: Array, povm: Array, priors: Array, names: Sequence[str]
) -> Estimate:
    """The success of `povm` on `tables` (labs, classes, rows), which it was not fitted to."""
    design, pooled = plan.labs[0].apparatus.design(), tables.sum(axis=0)
    refuse_copies(design, tables, names)
    frame = Frame(design, pooled)
    if not frame.determines(povm):
        raise InputError(f"these counts cannot score it: {describe_missing(frame, plan.labels)}")
    estimate = estimate_success(frame, povm[None], pooled[None], priors)
    _check_states(plan, tables, likeliest_states(design, pooled), povm, estimate, priors, names)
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
    tables = np.array([over_labels(counts.table, counts.labels, labels) for counts in labs])
    if not isinstance(priors, np.ndarray):
        priors = resolve_priors(priors, plan, tables.sum(axis=0))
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


def _check_states(
    plan: Plan,
    tables: Array,
    states: Array,
    povm: Array,
    estimate: Estimate,
    priors: Array,
    names: Sequence[str],
) -> None:
    """Refuse `tables` that no states give; `states` are the likeliest for their sum."""
    design, pooled = plan.labs[0].apparatus.design(), tables.sum(axis=0)
    own_states = likeliest_states(design, tables) if len(tables) > 1 else [states]
    misfits = [find_misfit(design, *lab, pooled) for lab in zip(tables, own_states, strict=True)]
    physical = float(success_probability(povm, priors[:, None, None] * states))
    in_sample = estimate_success(Frame(design, pooled), povm[None], pooled[None], priors)
    changes_success = success_is_impossible(physical, estimate, in_sample)
    together = find_misfit(design, pooled, states, pooled)
    refuse_impossible(misfits, together, changes_success, priors, plan.labels, names)
