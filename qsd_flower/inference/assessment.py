"""What a fit to the labs' counts is worth, to all of them and to each."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import choose
from qsd_flower.errors import InputError
from qsd_flower.inference.disagreement import find_disagreements
from qsd_flower.inference.estimation import estimate_states
from qsd_flower.inference.holdout import Estimate, estimate_success, held_out_folds
from qsd_flower.inference.support import best_supported_povm, describe_missing, known_strings
from qsd_flower.learning.methods.method import Learned
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.optimum import success_probability

ALONE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Assessment:
    labels: tuple[str, ...]
    priors: Array
    povm: Array
    states: Array
    held_out: Estimate
    in_sample: float
    missing: str
    labs: list[dict[str, Any]]


def named_priors(priors: Mapping[str, Any] | str | None, labels: Sequence[str]) -> Array | None:
    """The priors in the order of `labels`: equal if not given, and None if "observed"."""
    if isinstance(priors, str):
        return choose({"observed": None}, priors, "priors")
    return checked_priors(priors or {}, labels)


def assess(learned: Learned, tables: Array, priors: Array, labels: tuple[str, ...]) -> Assessment:
    """`tables` (labs, 1 + folds, classes, bases, outcomes) are the labs' `training_tables`."""
    assert learned.states is not None
    pooled = tables.sum(axis=0)
    known = known_strings(pooled[0]).min(axis=0)
    missing = describe_missing(pooled[0], labels)
    weighted = priors[:, None, None] * learned.states
    povms = best_supported_povm(weighted, known) if known[1:].any() else None
    if povms is None:
        raise InputError(f"these bases do not determine a best measurement: {missing}")

    labs = []
    for own, disagreement in zip(tables, find_disagreements(tables[:, 0]), strict=True):
        holds = own[0].any(axis=(1, 2))
        states = estimate_states(own, tolerance=ALONE_TOLERANCE) if len(tables) > 1 else None
        own_weighted = weighted if states is None else (priors * holds)[:, None, None] * states
        alone = best_supported_povm(own_weighted, known)
        # A lab is scored on its own shots, and on the others' for labels and bases that it lacks.
        folds = held_out_folds(np.where(own[0].any(axis=-1, keepdims=True), own, pooled))
        joined = estimate_success(povms[1:], folds, priors).success
        lab: dict[str, Any] = {"shots": int(own[0].sum()), "labels": int(holds.sum())}
        lab |= {"alone_in_sample": None, "alone": None, "joined": joined, "gain": None}
        if alone is not None:
            lab["alone_in_sample"] = float(success_probability(alone[0], own_weighted[0]))
            lab["alone"] = estimate_success(alone[1:], folds, priors).success
            lab["gain"] = joined - lab["alone"]
        labs.append(lab | {"disagreement": asdict(disagreement)})
    return Assessment(
        labels=labels,
        priors=priors,
        povm=povms[0],
        states=learned.states[0],
        held_out=estimate_success(povms[1:], held_out_folds(pooled), priors),
        in_sample=float(success_probability(povms[0], weighted[0])),
        missing=missing,
        labs=labs,
    )
