"""A measurement as an isometry from the states' span to the outcomes."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.optimum import nearest_isometry

NO_WEIGHT = 1e-11  # an eigenvalue of the average state that is outside the span
NO_PART = 1e-4  # an eigenvalue of a POVM element that needs no outcome of its own
SETTLED = 1e-12


@dataclass(frozen=True, eq=False)
class Dilation:
    """Outcome o is row o of `rows` (outcomes, r), and means `answers[o]`."""

    rows: Array
    answers: Array
    success: float


def span_of(weighted: Array) -> Array:
    """An orthonormal basis (d, r) of the support of all the states in (..., d, d)."""
    values, vectors = np.linalg.eigh(weighted.reshape(-1, *weighted.shape[-2:]).sum(axis=0))
    return vectors[:, values > NO_WEIGHT]


def rank_one_parts(povm: Array, negligible: float) -> tuple[Array, Array]:
    """A row ⟨v| for each part |v⟩⟨v| of the elements of `povm` (classes, d, d), and its answer."""
    values, vectors = np.linalg.eigh(povm)
    answers, parts = np.nonzero(values > negligible)
    return np.sqrt(values[answers, parts, None]) * vectors[answers, :, parts].conj(), answers


def dilation_of(weighted: Array, povm: Array, outcomes: int | None = None) -> Dilation:
    """Naimark's: each rank-one part of `povm` (classes, r, r) gets an outcome.

    Beyond `outcomes`, the lightest parts are dropped, and the others move to make up for them.
    """
    values, vectors = np.linalg.eigh(povm)
    kept = np.argsort(-values, axis=None, kind="stable")[: (values > NO_PART).sum()][:outcomes]
    answers, parts = np.unravel_index(np.sort(kept), values.shape)
    rows = np.sqrt(values[answers, parts, None]) * vectors[answers, :, parts].conj()
    rows, states, success = nearest_isometry(rows), weighted[answers], -1.0
    for steps_left in reversed(range(300)):
        pulled = (rows[:, None] @ states)[:, 0]
        before, success = success, float(np.vdot(rows, pulled).real)
        if success - before < SETTLED or not steps_left:
            break
        rows = nearest_isometry(pulled + 1e-9 * rows)  # never lowers the success
    return Dilation(rows, answers, success)


def restricted(operators: Array, basis: Array) -> Array:
    """(..., d, d) → (..., r, r), in `basis` (d, r)."""
    return dagger(basis) @ operators @ basis
