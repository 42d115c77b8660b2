"""Maximum-likelihood states from counts.

The likelihood is Σ_r n_r log p_r − w_r p_r, over rows with count n, `Design.trials` w and
p = Tr(Eσ). It is concave in σ ≥ 0, and the state is its maximum scaled to trace 1.
"""

import numpy as np

from qsd_flower.arrays import Array, chunks, dagger
from qsd_flower.quantum.designs import NUMBERS_AT_ONCE, Design, pauli_bases
from qsd_flower.quantum.paulis import expectations, from_expectations
from qsd_flower.quantum.products import Products

ASCENT_STEPS = 3000
NEWTON_STEPS = 200
EVEN, STEEP = 10, 3000  # ratios of a table's most shots in a setting to its fewest


def estimate_states(counts: Array, *, tolerance: float) -> Array:
    """`likeliest_states` for Pauli bases: (..., bases, outcomes) → (..., d, d)."""
    *batch, bases, size = counts.shape
    design = pauli_bases(size.bit_length() - 1)
    return likeliest_states(design, counts.reshape(*batch, bases * size), tolerance=tolerance)


def likeliest_states(design: Design, counts: Array, *, tolerance: float | None = None) -> Array:
    """(..., rows) → (..., d, d). With no counts, the state is maximally mixed.

    The default `tolerance` keeps numerical error to about a hundredth of the statistical one.
    Gradient ascent settles evenly measured bases cheaply, and Newton's method takes the rest.
    """
    size, flat = design.dimension, counts.reshape(-1, design.rows)
    shots = design.by_setting(flat)
    totals, most = shots.sum(axis=1), shots.max(axis=1, keepdims=True)
    ratio = most[:, 0] / np.where(shots > 0, shots, most).min(axis=1).clip(1)
    # A setting with few shots adds little to the gradient, so its state needs a shorter one.
    limits = (tolerance or 0.01 / np.sqrt(totals.clip(1e4))) * np.sqrt(EVEN / ratio.clip(EVEN))
    factors, unsettled = _mixed(len(flat), size), totals > 0
    if design.exposure is None:
        even = np.flatnonzero(unsettled & (ratio <= STEEP))
        frequencies = design.by_effect(flat[even]) / totals[even, None]
        factors[even], unsettled[even] = _ascend(design.effects, frequencies, limits[even])
    if len(rest := np.flatnonzero(unsettled)):
        trials = design.trials(counts).reshape(flat.shape)
        for part in chunks(len(rest), size**4, NUMBERS_AT_ONCE):
            factors[rest[part]] = _newton(design, flat[rest[part]], trials[rest[part]])
    return (factors @ dagger(factors)).reshape(*counts.shape[:-1], size, size)


def _ascend(effects: Products, frequencies: Array, limits: Array) -> tuple[Array, Array]:
    """The factors A (n, d, d) of ρ = AA†, and which of them did not settle.

    The gradient in A is (R − 1)A, with R = Σ_r (f_r / p_r) E_r for frequencies f. Ascent with
    momentum stops when it is shorter than `limits` (n,).
    """
    result, unsettled = _mixed(len(limits), effects.dimension), np.arange(len(limits))
    factors = ahead = result.copy()
    streak = np.zeros((len(limits), 1, 1))
    for _ in range(ASCENT_STEPS):
        if not len(unsettled):
            break
        probabilities = effects.traces(ahead @ dagger(ahead))
        gradient = effects.combine(frequencies / probabilities.clip(1e-12)) @ ahead - ahead
        length = np.sqrt(_inner(gradient, gradient))
        # The step is halved, and capped, because a full one can swing to and fro for ever.
        stepped = _normalised(ahead + gradient / np.maximum(2, 4 * length))
        move = stepped - factors
        streak = (streak + 1) * (_inner(gradient, move) >= 0)
        factors, ahead = stepped, _normalised(stepped + streak / (streak + 3) * move)
        still = length.ravel() > limits
        if not still.all():
            result[unsettled] = factors
            unsettled, frequencies, streak = unsettled[still], frequencies[still], streak[still]
            factors, ahead, limits = factors[still], ahead[still], limits[still]
    failed = np.zeros(len(result), bool)
    failed[unsettled] = True
    return result, failed


def _newton(design: Design, counts: Array, trials: Array) -> Array:
    """The factors A (n, d, d) of ρ = AA†, for `counts` and `trials` (n, rows).

    A barrier μ (log det σ − Tr σ) keeps σ positive, and μ falls whenever its maximum is near.
    A step is σ → A (1 + X) A†, for which the barrier's curvature is μ in every direction.
    """
    size = design.dimension
    strings, identity = from_expectations(np.eye(size**2)), np.eye(size)
    factors = _mixed(len(counts), size)
    barrier = counts.sum(axis=1) / size
    lowest = np.maximum(1e-6, 1e-12 * barrier)
    for _ in range(NEWTON_STEPS):
        adjoint, mu = dagger(factors), barrier[:, None, None]
        p = design.probabilities(factors @ adjoint).clip(1e-18)
        slope = design.combine(counts / p - trials) - mu * identity
        gradient = expectations(adjoint @ slope @ factors + mu * identity)
        moves = factors[:, None] @ strings @ adjoint[:, None]
        curved = adjoint[:, None] @ design.gram(counts / p**2, moves) @ factors[:, None]
        hessian = expectations(curved) + mu * np.eye(size**2)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        rise = (gradient * step).sum(axis=1) / size
        direction = from_expectations(step)
        values, vectors = np.linalg.eigh(direction)
        change = design.probabilities(factors @ direction @ adjoint) / p * (counts > 0)
        length = _step_length(rise, np.c_[change, values], np.c_[counts, mu[:, 0].repeat(size, 1)])
        factors = factors @ vectors * np.sqrt(1 + length[:, None] * values)[:, None]
        near = rise < barrier / 2
        if (near & (barrier == lowest)).all():
            break
        barrier = np.where(near, np.maximum(barrier / 20, lowest), barrier)
    return _normalised(factors)


def _step_length(rise: Array, changes: Array, weights: Array) -> Array:
    """About the t ≤ 1 that maximises t·rise + Σ w (log(1 + tc) − tc): (n,), (n, m), (n, m)."""
    longest = 0.95 / (-changes).max(axis=1).clip(0.95)
    lengths = longest * 0.5 ** np.arange(10)[:, None]
    moved = lengths[..., None] * changes
    gains = lengths * rise + (weights * (np.log1p(moved) - moved)).sum(axis=-1)
    return lengths[gains.argmax(axis=0), np.arange(len(rise))]


def _mixed(count: int, size: int) -> Array:
    return np.tile(np.eye(size, dtype=complex) / np.sqrt(size), (count, 1, 1))


def _inner(left: Array, right: Array) -> Array:
    return np.einsum("nij,nij->n", left.view(float), right.view(float))[:, None, None]


def _normalised(factors: Array) -> Array:
    return factors * _inner(factors, factors) ** -0.5
