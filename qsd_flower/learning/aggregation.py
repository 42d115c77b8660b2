"""Averages on the circle.

`angles` is (labs, repeats, parameters). `weights` is (labs,) or (labs, 1 or repeats), and 0 for a
lab that is absent.
"""

import numpy as np

from qsd_flower.arrays import Array

LENGTH_PENALTY = 0.06


def wrap(difference: Array) -> Array:
    """The same angle, from −π to π."""
    return difference - 2 * np.pi * np.rint(difference / (2 * np.pi))


def on_circle(angles: Array, weights: Array) -> dict[str, Array]:
    """The two parts of each w e^(iθ)."""
    weights = weights.astype(angles.dtype).reshape(len(angles), -1, 1)
    return {"sin": weights * np.sin(angles), "cos": weights * np.cos(angles)}


def circular_mean(angles: Array, weights: Array) -> Array:
    """The direction of Σ w e^(iθ)."""
    parts = on_circle(angles, weights)
    return np.arctan2(parts["sin"].sum(axis=0), parts["cos"].sum(axis=0))


def circular_median(angles: Array, weights: Array) -> Array:
    """The weighted median of the offsets from the circular mean; midway where two tie."""
    centre = circular_mean(angles, weights)
    offsets = wrap(angles - centre)
    order = offsets.argsort(axis=0)
    below = np.take_along_axis(weights.reshape(len(angles), -1, 1), order, 0).cumsum(axis=0)
    ends = np.stack([(2 * below < below[-1]).sum(0), (2 * below <= below[-1]).sum(0)])
    return centre + np.take_along_axis(offsets, np.take_along_axis(order, ends, 0), 0).mean(axis=0)


def dissent(moves: Array, present: Array | None = None) -> Array:
    """How far each lab's move opposes the others' mean move, or is long: (labs, repeats)."""
    if present is None:
        others = (moves.sum(axis=0) - moves) / max(len(moves) - 1, 1)
    else:
        moves = moves * present[..., None]
        others = (moves.sum(axis=0) - moves) / np.maximum(present.sum(axis=0) - 1, 1)[:, None]
    return (LENGTH_PENALTY * moves**2 - moves * others).sum(axis=-1)


def trimmed_mean(angles: Array, weights: Array, record: Array, share: float) -> Array:
    """The circular mean without the `share` of labs whose `record` (labs, repeats) is highest."""
    weights = weights.reshape(len(angles), -1)
    labs = (weights > 0).sum(axis=0)
    rank = np.where(weights > 0, record, np.inf).argsort(axis=0, kind="stable").argsort(axis=0)
    return circular_mean(angles, weights * (rank < labs - (share * labs).astype(int)))


def where_present(present: Array, new: Array, old: Array, axis: int = 1) -> Array:
    """`new` has labs first, and repeats at `axis`."""
    others = [one for one in range(1, new.ndim) if one != axis]
    return np.where(np.expand_dims(present, others), new, old)
