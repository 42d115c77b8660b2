"""Maximum-likelihood states from counts in Pauli bases."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.paulis import expectations, from_expectations, outcome_signs


def estimate_states(counts: Array, *, tolerance: float, max_steps: int = 3000) -> Array:
    """(..., bases, outcomes) → (..., d, d). With no counts, the state is maximally mixed.

    With ρ = AA†, the likelihood's gradient in A is (R − 1)A, where R = Σ (f/p) Π runs over the
    outcomes with frequency f, probability p and projector Π. Ascent with momentum stops when the
    gradient is shorter than `tolerance`.
    """
    *batch, bases, size = counts.shape
    signs = outcome_signs(size.bit_length() - 1).reshape(size**2, -1)
    flat = counts.reshape(-1, bases * size)
    totals = flat.sum(axis=1, keepdims=True)
    result = np.tile(np.eye(size, dtype=complex) / np.sqrt(size), (len(flat), 1, 1))
    unsettled = np.flatnonzero(totals)
    frequencies = flat[unsettled] / totals[unsettled]
    factors = ahead = result[unsettled]
    streak = np.zeros((len(unsettled), 1, 1))
    for _ in range(max_steps):
        if not len(unsettled):
            break
        probabilities = expectations(ahead @ dagger(ahead)) @ signs / size
        ratio = from_expectations(frequencies / probabilities.clip(1e-12) @ signs.T)
        gradient = ratio @ ahead - ahead
        length = np.sqrt(_inner(gradient, gradient))
        # The step is halved, and capped, because a full one can swing to and fro for ever.
        stepped = _normalised(ahead + gradient / np.maximum(2, 4 * length))
        streak = (streak + 1) * (_inner(gradient, stepped - factors) >= 0)
        factors, ahead = stepped, _normalised(stepped + streak / (streak + 3) * (stepped - factors))
        result[unsettled] = factors
        still = length.ravel() > tolerance
        if not still.all():
            unsettled, frequencies, streak = unsettled[still], frequencies[still], streak[still]
            factors, ahead = factors[still], ahead[still]
    return (result @ dagger(result)).reshape(*batch, size, size)


def _inner(left: Array, right: Array) -> Array:
    return np.einsum("nij,nij->n", left.view(float), right.view(float))[:, None, None]


def _normalised(factors: Array) -> Array:
    return factors * _inner(factors, factors) ** -0.5
