"""Labs' vectors as draws from one normal distribution, which is estimated from sums over labs.

A vector has `groups` of D entries, and only entries of one group covary. A lab's evidence is that
of least squares: a `signal` (..., groups, D), and an `information` that is block diagonal, with
each entry's row of its block: (..., groups, D, block).
"""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.methods.method import Arrays

WORKING_VARIANCE = 0.02  # between labs; it only sets their weights in the moments
PRIOR_PRECISION = 1.0  # of the mean; it keeps an unseen class maximally mixed
DOUBT = 0.75  # standard errors that are taken off each variance
SWEEPS = 30


def moments(information: Array, signal: Array) -> Arrays:
    """A lab's share of the second moments, for its estimate y and the weight W = (J⁻¹ + τ²)⁻¹.

    `factors` are the entries of Wy and W, whose `products` add up over labs, and `scatter` is the
    variance of Wy.
    """
    block = information.shape[-1]
    blocks = information.reshape(*signal.shape[:-1], -1, block, block)
    widened = np.eye(block) + WORKING_VARIANCE * blocks
    damping = 1 / widened if block == 1 else np.linalg.inv(widened)
    weight = damping @ blocks
    pull = damping @ signal.reshape(*blocks.shape[:-1], 1)
    both = np.concatenate([pull, weight], axis=-1).reshape(*signal.shape[:-1], -1)
    return {
        "factors": both,
        "weights": weight.reshape(information.shape),
        "scatter": (weight @ damping).reshape(information.shape),
    }


def change_in_products(factors: Array) -> Array:
    """From the first of two `factors` (..., 2, n) to the second: (..., n, n)."""
    return (factors.mT * [-1, 1]) @ factors


def normal_equations(information: Array, signal: Array, spread: Array) -> Array:
    """[W, Wy] for the weight W = (J⁻¹ + Σ)⁻¹ that suits the `spread` Σ: (..., groups, D, D + 1)."""
    matrix = _dense(information)
    both = np.concatenate([matrix, signal[..., None]], axis=-1)
    return np.linalg.solve(np.eye(signal.shape[-1]) + matrix @ spread, both)


def fitted_mean(equations: Array) -> tuple[Array, Array]:
    """The labs' mean and its covariance, from the sum of their `normal_equations`."""
    values, vectors = np.linalg.eigh(equations[..., :-1])
    covariance = vectors / (values.clip(0) + PRIOR_PRECISION)[..., None, :] @ vectors.mT
    return (covariance @ equations[..., -1:])[..., 0], covariance


def fitted_spread(totals: Arrays, mean: Array, noise: Array, shapes: Array) -> Array:
    """The mixture Σ of `shapes` (kinds, repeats, groups, D, D) that best explains the `moments`.

    With r = W(y − mean), the sum of r rᵀ is expected to be that of W Σ W and the scatter, which
    `noise` (repeats, groups, D) scales. Least squares fits that with no share below 0.
    """
    *batch, size, block = totals["weights"].shape
    side = (size // block, block, block + 1)
    products = totals["products"].reshape(*batch, *side, *side)
    centre = np.insert(-mean.reshape(*batch, -1, block), 0, 1, axis=-1)
    residuals = np.einsum("rgaipbjq,rgap,rgbq->rgaibj", products, centre, centre)
    scatter = _dense(totals["scatter"] * noise[..., None])
    excess = residuals.reshape(scatter.shape) - scatter
    split = shapes.reshape(len(shapes), *batch, *side[:2], *side[:2])
    weighted = np.einsum("rgaipbjq,crgapbq->crgaibj", products[..., 1:, :, :, 1:], split)

    def overlaps(matrices: Array) -> Array:
        return np.einsum("crgij,rgij->rc", shapes, matrices)

    gram = np.einsum("crgij,drgij->rcd", shapes, weighted.reshape(shapes.shape))
    own = np.einsum("rcc->rc", gram).clip(1e-9)
    noisy_share = overlaps(scatter) / overlaps(_dense(totals["weights"])).clip(1e-9)
    target = overlaps(excess) - DOUBT * noisy_share * np.sqrt(2 * own)
    shares = np.zeros_like(target)
    for kind in [*range(len(shapes))] * SWEEPS:
        step = (target[:, kind] - (gram[:, kind] * shares).sum(axis=1)) / own[:, kind]
        shares[:, kind] = (shares[:, kind] + step).clip(0, 4)
    return np.einsum("rc,crgij->rgij", shares, shapes)


def posterior(information: Array, signal: Array, mean: Array, spread: Array) -> Array:
    """Each lab's expected vector, given its evidence: (labs, repeats, groups, D)."""
    matrix = _dense(information)
    surprise = signal[..., None] - matrix @ mean[..., None]
    pull = np.linalg.solve(np.eye(signal.shape[-1]) + matrix @ spread, surprise)
    return mean + (spread @ pull)[..., 0]


def _dense(rows: Array) -> Array:
    """(..., D, block) → (..., D, D)."""
    size, block = rows.shape[-2:]
    place = np.arange(size) // block
    return np.tile(rows, size // block) * (place[:, None] == place)
