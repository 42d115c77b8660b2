"""The minimum-error measurement, with a proof of how close it is."""

import numpy as np

from qsd_flower.arrays import Array, dagger

CHECK_EVERY = 6


def success_probability(povm: Array, weighted: Array) -> Array:
    """Σ_k Tr(E_k σ_k), with σ_k = π_k ρ_k: two of (..., classes, d, d) → (...)."""
    return np.einsum("...kij,...kji->...", povm, weighted).real


def upper_bound(povm: Array, weighted: Array) -> Array:
    """A success that no measurement exceeds; it is tight when `povm` is optimal.

    Any Y ≥ σ_k for all k bounds the success by Tr Y. Y = Σ_k σ_k E_k nearly is one, and becomes
    one by adding the positive parts of σ_k − Y, or their largest eigenvalue times the identity.
    """
    dual = (weighted @ povm).sum(axis=-3, keepdims=True)
    excess = np.linalg.eigvalsh(weighted - (dual + dagger(dual)) / 2).clip(0)
    repair = np.minimum(excess.sum(axis=(-1, -2)), excess.max(axis=(-1, -2)) * povm.shape[-1])
    return success_probability(povm, weighted) + repair


def helstrom_povm(weighted: Array) -> Array:
    """E_0 projects on the positive part of σ_0 − σ_1: (..., 2, d, d) → (..., 2, d, d)."""
    values, vectors = np.linalg.eigh(weighted[..., 0, :, :] - weighted[..., 1, :, :])
    first = (vectors * (values > 0)[..., None, :]) @ dagger(vectors)
    return np.stack([first, np.eye(first.shape[-1]) - first], axis=-3)


def pretty_good_povm(weighted: Array) -> Array:
    """E_k = S^(−½) σ_k S^(−½), with S = Σ_k σ_k, completed on the kernel of S."""
    values, vectors = np.linalg.eigh(weighted)
    factors = _complete(np.sqrt(values.clip(0))[..., None] * dagger(vectors))
    return dagger(factors) @ factors


def optimal_povm(weighted: Array, *, gap: float = 1e-8, max_steps: int = 30_000) -> Array:
    """A measurement within `gap` of the best for each problem in (..., classes, d, d).

    With E_k = A_k† A_k, the step A_k ← A_k σ_k and a return to Σ E_k = 1 never lowers the
    success. Momentum, restarted when it stops helping, speeds up the slow cases.
    """
    classes, size = weighted.shape[-3:-1]
    if classes == 2:
        return helstrom_povm(weighted)
    problems = weighted.reshape(-1, classes, size, size)
    result = np.empty_like(problems)
    unsolved = np.arange(len(problems))
    factors = ahead = np.broadcast_to(np.eye(size) / np.sqrt(classes), problems.shape)
    streak = np.zeros((len(problems), 1, 1, 1))
    for step in range(1, max_steps + 1):
        stepped = _complete(ahead @ problems)
        move = stepped - factors
        helping = ((stepped - ahead).conj() * move).real.sum(axis=(1, 2, 3), keepdims=True) >= 0
        streak = (streak + 1) * helping
        factors, ahead = stepped, stepped + streak / (streak + 3) * move
        if step % CHECK_EVERY == 1:
            result[unsolved] = povm = dagger(factors) @ factors
            still = upper_bound(povm, problems) - success_probability(povm, problems) > gap
            if not still.any():
                break
            unsolved, problems, streak = unsolved[still], problems[still], streak[still]
            factors, ahead = factors[still], ahead[still]
    return result.reshape(weighted.shape)


def nearest_isometry(matrices: Array) -> Array:
    """The polar factor of each tall matrix; an isometry even where the rank is short."""
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return left @ right


def _complete(factors: Array) -> Array:
    """The nearest A_k (..., classes, d, d) with Σ_k A_k† A_k = 1."""
    stacked = factors.reshape(*factors.shape[:-3], -1, factors.shape[-1])
    return nearest_isometry(stacked).reshape(factors.shape)


def made_positive(weighted: Array) -> tuple[Array, float]:
    """(..., d, d) with a multiple of the identity added, and what that adds to every success."""
    shift, size = -np.linalg.eigvalsh(weighted).min(initial=0), weighted.shape[-1]
    return (weighted + shift * np.eye(size), shift * size) if shift > 1e-12 else (weighted, 0.0)
