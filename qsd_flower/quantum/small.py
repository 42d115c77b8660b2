"""Linear algebra for many 1 × 1 or 2 × 2 matrices, on which NumPy spends its time calling LAPACK.

Larger or fewer matrices go to NumPy.
"""

from functools import reduce

import numpy as np

from qsd_flower.arrays import Array

MANY = 64


def product(*factors: Array) -> Array:
    """Of square matrices (..., d, d)."""
    return reduce(_times, factors)


def eigenvalues(matrices: Array) -> Array:
    """As `np.linalg.eigvalsh`."""
    if not _are_many_and_small(matrices):
        return np.linalg.eigvalsh(matrices)
    if matrices.shape[-1] == 1:
        return matrices[..., 0].real
    mean, _, radius = _circle(matrices)
    return np.stack([mean - radius, mean + radius], axis=-1)


def eigensystem(matrices: Array) -> tuple[Array, Array]:
    """As `np.linalg.eigh`, up to the phase of each vector."""
    if not _are_many_and_small(matrices):
        return np.linalg.eigh(matrices)
    if matrices.shape[-1] == 1:
        return matrices[..., 0].real, np.ones_like(matrices)
    mean, height, radius = _circle(matrices)
    # Of the two ways to write the upper vector, this one has no cancellation.
    ratio = matrices[..., 1, 0] / np.maximum(radius + np.abs(height), 1e-300)
    long = 1 / np.sqrt(1 + ratio.real**2 + ratio.imag**2)
    short = ratio * long
    top, bottom = np.where(height >= 0, long, short.conj()), np.where(height >= 0, short, long)
    vectors = np.stack([-bottom.conj(), top, top.conj(), bottom], axis=-1)
    return np.stack([mean - radius, mean + radius], axis=-1), vectors.reshape(matrices.shape)


def _are_many_and_small(matrices: Array) -> bool:
    size = matrices.shape[-1]
    return 0 < size <= 2 and matrices.size >= MANY * size**2


def _circle(matrices: Array) -> tuple[Array, Array, Array]:
    """The diagonal's mean, half its difference, and half the distance between the eigenvalues."""
    first, last = matrices[..., 0, 0].real, matrices[..., 1, 1].real
    height = (first - last) / 2
    return (first + last) / 2, height, np.abs(height + 1j * np.abs(matrices[..., 1, 0]))


def _times(left: Array, right: Array) -> Array:
    if not _are_many_and_small(left):
        return left @ right
    if left.shape[-1] == 1:
        return left * right
    result = np.empty(np.broadcast_shapes(left.shape, right.shape), np.result_type(left, right))
    for row, column in (0, 0), (0, 1), (1, 0), (1, 1):
        first = left[..., row, 0] * right[..., 0, column]
        np.add(first, left[..., row, 1] * right[..., 1, column], out=result[..., row, column])
    return result
