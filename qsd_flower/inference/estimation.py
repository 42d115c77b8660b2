"""Maximum-likelihood states from counts.

The likelihood is Σ_r n_r log m_r − m_r, over rows with count n and mean m = w Tr(Eσ) + a, for
trials w and accidentals a. It is concave in σ ≥ 0, and the state is its maximum scaled to trace 1.
Where w holds an unknown brightness, that is set to its likeliest value along the way.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsd_flower.arrays import Array, chunks, dagger
from qsd_flower.inference.polishing import polish
from qsd_flower.quantum.designs import NUMBERS_AT_ONCE, Design, pauli_bases
from qsd_flower.quantum.hermitian import coordinates, from_coordinates

ASCENT_STEPS = 3000
NEWTON_STEPS = 200
EVEN, STEEP = 10, 3000  # ratios of a table's most shots in a setting to its fewest
TINY = 4  # the dimension up to which `polish` is quickest
SMALL, LARGE = 8, 16  # dimensions up to which Newton's method is quick, and affordable
ROWS_AT_ONCE = 1 << 17  # of large tables, so that a step stays in the cache

# From factors (n, d, d) and which n tables they are for, to the gradients.
Gradient = Callable[[Array, Array], Array]


def estimate_states(counts: Array, *, tolerance: float) -> Array:
    """`likeliest_states` for Pauli bases: (..., bases, outcomes) → (..., d, d)."""
    *batch, bases, size = counts.shape
    design = pauli_bases(size.bit_length() - 1)
    return likeliest_states(design, counts.reshape(*batch, bases * size), tolerance=tolerance)


def cross_validation_states(design: Design, folds: Array) -> Array:
    """From all shots, then all but each fold's: (folds, labels, rows) → (1 + folds, labels, d, d).

    No fit starts from another. It would keep a trace of the shots that are to score it.
    """
    return likeliest_states(*training_tables(design, folds))


def training_tables(design: Design, folds: Array) -> tuple[Design, Array]:
    """All shots, then all but each fold's, with a design that has their accidentals."""
    table = folds.sum(axis=0)
    if design.background is not None:
        shares = np.array([1, *[1 - 1 / len(folds)] * len(folds)])
        design = replace(design, background=shares[:, None, None] * design.background)
    return design, np.concatenate([table[None], table - folds])


def likeliest_states(design: Design, counts: Array, *, tolerance: float | None = None) -> Array:
    """(..., rows) → (..., d, d). With no counts, the state is maximally mixed.

    The default `tolerance` keeps numerical error to about a hundredth of the statistical one.
    At that default, `polish` settles most tiny tables. Gradient ascent settles evenly measured
    bases and large tables cheaply. Newton's method with a barrier takes the rest,
    up to dimension `LARGE`.
    """
    size, flat = design.dimension, counts.reshape(-1, design.rows)
    design = _each_table(design, lambda v: np.broadcast_to(v, counts.shape).reshape(flat.shape))
    shots = design.by_setting(flat)
    totals, most = shots.sum(axis=1), shots.max(axis=1, keepdims=True)
    ratio = most[:, 0] / np.where(shots > 0, shots, most).min(axis=1).clip(1)
    # The gradient's own statistical error grows with the dimension.
    default = 0.01 / np.sqrt(totals.clip(1e4)) * max(1, size / LARGE)
    # A setting with few shots adds little to the gradient, so its state needs a shorter one.
    limits = (tolerance or default) * np.sqrt(EVEN / ratio.clip(EVEN))
    factors, unsettled = _mixed(len(flat), size), totals > 0
    if tolerance is None and size <= TINY and (design.exposure is None or len(design.starts) == 1):
        even = np.flatnonzero(unsettled & (ratio <= STEEP))
        for part in chunks(len(even), 2 * size**2 * (design.rows + 2 * size**2), NUMBERS_AT_ONCE):
            own = even[part]
            found, unsettled[own] = polish(_tables(design, own), flat[own], limits[own])
            factors[own] = _normalised(found)
    if unsettled.any() and (design.exposure is None or size > SMALL):
        even = np.flatnonzero(unsettled & ((ratio <= STEEP) | (size > LARGE)))
        for part in chunks(len(even), design.effects.count * (size > LARGE), ROWS_AT_ONCE):
            own = even[part]
            factors[own], unsettled[own] = _climb(_tables(design, own), flat[own], limits[own])
    rest = np.flatnonzero(unsettled & (size <= LARGE))
    for part in chunks(len(rest), max(size**4, design.rows), NUMBERS_AT_ONCE):
        factors[rest[part]] = _newton(_tables(design, rest[part]), flat[rest[part]])
    return (factors @ dagger(factors)).reshape(*counts.shape[:-1], size, size)


def _climb(design: Design, counts: Array, limits: Array) -> tuple[Array, Array]:
    """The factors A (n, d, d) of ρ = AA† for `counts` (n, rows), and which did not settle.

    For whole settings the gradient in A is (R − 1)A, with R = Σ_r (f_r / p_r) E_r for frequencies
    f. Projectors are first made to sum to the identity, by A = G^(−½) B with G = Σ_r w_r E_r.
    """
    totals, effects = counts.sum(axis=1, keepdims=True), design.effects
    if design.exposure is None:
        frequencies = design.by_effect(counts) / totals

        def gradient(factors: Array, tables: Array) -> Array:
            probabilities = effects.traces(factors @ dagger(factors)).clip(1e-12)
            own = frequencies if len(tables) == len(frequencies) else frequencies[tables]
            return effects.combine(own / probabilities) @ factors - factors

        return _ascend(gradient, design.dimension, limits)

    inverse_root = _inverse_root(design.combine(design.trials(counts) / totals))

    def whitened_gradient(whitened: Array, tables: Array) -> Array:
        own, factors = _tables(design, tables), inverse_root[tables] @ whitened
        p = design.probabilities(factors @ dagger(factors)).clip(1e-15)
        trials = own.likeliest_trials(counts[tables], p)
        slope = (counts[tables] / _with_accidentals(own, p, trials) - trials) / totals[tables]
        return inverse_root[tables] @ design.combine(slope) @ factors

    found, failed = _ascend(whitened_gradient, design.dimension, limits)
    return _normalised(inverse_root @ found), failed


def _ascend(gradient_at: Gradient, size: int, limits: Array) -> tuple[Array, Array]:
    """Ascent with momentum, until the gradient is shorter than `limits` (n,)."""
    result, unsettled = _mixed(len(limits), size), np.arange(len(limits))
    factors = ahead = result.copy()
    streak = np.zeros((len(limits), 1, 1))
    for _ in range(ASCENT_STEPS):
        if not len(unsettled):
            break
        gradient = gradient_at(ahead, unsettled)
        length = np.sqrt(_inner(gradient, gradient))
        # The step is halved, and capped, because a full one can swing to and fro for ever.
        stepped = _normalised(ahead + gradient / np.maximum(2, 4 * length))
        move = stepped - factors
        streak = (streak + 1) * (_inner(gradient, move) >= 0)
        factors, ahead = stepped, _normalised(stepped + streak / (streak + 3) * move)
        still = length.ravel() > limits
        if not still.all():
            result[unsettled] = factors
            unsettled, streak = unsettled[still], streak[still]
            factors, ahead, limits = factors[still], ahead[still], limits[still]
    result[unsettled] = factors
    failed = np.zeros(len(result), bool)
    failed[unsettled] = True
    return result, failed


def _newton(design: Design, counts: Array) -> Array:
    """The factors A (n, d, d) of ρ = AA†, for `counts` (n, rows).

    A barrier μ (log det σ − Tr σ) keeps σ positive, and μ falls whenever its maximum is near.
    A step is σ → A (1 + X) A†, for which the barrier's curvature is μ in every direction.
    """
    size = design.dimension
    strings, identity = from_coordinates(np.eye(size**2)), np.eye(size)
    factors, trials = _mixed(len(counts), size), design.trials(counts)
    several = design.exposure is not None and len(design.starts) > 1
    barrier = counts.sum(axis=1) / size
    lowest = np.maximum(1e-6, 1e-12 * barrier)
    for _ in range(NEWTON_STEPS):
        adjoint, mu = dagger(factors), barrier[:, None, None]
        p = design.probabilities(factors @ adjoint).clip(1e-18)
        drift = np.zeros(len(counts))
        if several:
            trials, drift = _rebalanced(design, counts, p, trials)
        p = _with_accidentals(design, p, trials)
        slope = design.combine(counts / p - trials) - mu * identity
        gradient = coordinates(adjoint @ slope @ factors + mu * identity)
        moves = factors[:, None] @ strings @ adjoint[:, None]
        curved = adjoint[:, None] @ design.gram(counts / p**2, moves) @ factors[:, None]
        hessian = coordinates(curved) + mu * np.eye(size**2)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        rise = (gradient * step).sum(axis=1)
        direction = from_coordinates(step)
        values, vectors = np.linalg.eigh(direction)
        change = design.probabilities(factors @ direction @ adjoint) / p * (counts > 0)
        length = _step_length(rise, np.c_[change, values], np.c_[counts, mu[:, 0].repeat(size, 1)])
        factors = factors @ vectors * np.sqrt(1 + length[:, None] * values)[:, None]
        near = rise < barrier / 2
        if (near & (barrier == lowest) & (drift < 1e-6)).all():
            break
        barrier = np.where(near, np.maximum(barrier / 20, lowest), barrier)
    return _normalised(factors)


def _rebalanced(design: Design, counts: Array, p: Array, trials: Array) -> tuple[Array, Array]:
    """The likeliest trials at the same overall scale, and the χ² (n,) of that change."""
    new = design.likeliest_trials(counts, p)
    new *= ((trials * p).sum(axis=1) / (new * p).sum(axis=1).clip(1e-300))[:, None]
    return new, ((new - trials) ** 2 * p / (new + trials).clip(1e-300)).sum(axis=1)


def _with_accidentals(design: Design, p: Array, trials: Array) -> Array:
    """The mean counts for each trial."""
    return p if design.background is None else p + design.background / trials.clip(1e-30)


def _each_table(design: Design, change: Callable[[Array], Array]) -> Design:
    if design.exposure is None:
        return design
    background = None if design.background is None else change(design.background)
    return design.counted(change(design.exposure), background)


def _tables(design: Design, tables: Array) -> Design:
    return _each_table(design, lambda values: values[tables])


def _inverse_root(operators: Array) -> Array:
    """Of positive operators (n, d, d), with 0 on their kernels."""
    values, vectors = np.linalg.eigh(operators)
    kept = values > 1e-12 * values[:, -1:]
    return (vectors * (kept * np.where(kept, values, 1) ** -0.5)[:, None]) @ dagger(vectors)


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
