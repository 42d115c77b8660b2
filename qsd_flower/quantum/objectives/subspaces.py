"""The best measurement whose conclusive effects each lie in a given subspace."""

from copy import copy

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.interior import Blocks, from_real, interior_point, to_real
from qsd_flower.quantum.small import eigensystem, product

# A circuit search has no subspaces, and is charged this much for each unit of straying from them.
PENALTY = 100.0


class Packing:
    """The highest Tr(G W) with V W V† ≤ 1, over W ≥ 0 that has one block for each label.

    The entries of W are the program's dual, so that there are few of them. Its two slacks are
    1 − V W V† and W, and the primal block that faces the first is the Y of the bound.
    """

    def __init__(self, columns: Array, gains: Array, labels: Array) -> None:
        batch, _, count = columns.shape
        # V in a basis of its own span, and square, so that both slacks are one array.
        self.sides = np.zeros((batch, 2, count, count), complex)
        triangle = np.linalg.qr(columns).R
        self.sides[:, 0, : triangle.shape[1]], self.sides[:, 1] = triangle, np.eye(count)
        self.signed = dagger(self.sides) * np.array([-1, 1])[:, None, None]
        self.rows, self.partners = np.nonzero(labels[:, None] == labels)
        self.transposed = np.lexsort((self.rows, self.partners))
        self.costs = [np.zeros(self.sides.shape)]
        self.costs[0][:, 0] = -np.eye(count)
        self.targets = -to_real(gains)[:, self.rows, self.partners]

    def among(self, chosen: Array) -> "Packing":
        part = copy(self)
        part.sides, part.signed = self.sides[chosen], self.signed[chosen]
        part.costs, part.targets = [self.costs[0][chosen]], self.targets[chosen]
        return part

    def weights(self, dual: Array) -> Array:
        entries = np.zeros(self.sides[:, 0].shape)
        entries[:, self.rows, self.partners] = dual
        return from_real(entries)

    def apply(self, blocks: Blocks) -> Array:
        pulled = product(self.signed, blocks[0], self.sides).sum(axis=1)
        return to_real(pulled)[:, self.rows, self.partners]

    def adjoint(self, dual: Array) -> Blocks:
        return [product(self.sides, self.weights(dual)[:, None], self.signed)]

    def curvature(self, blocks: Blocks, inverses: Blocks) -> Array:
        x, z = (product(self.signed, block[0], self.sides) for block in (blocks, inverses))
        left = x.take(self.rows, axis=-1).take(self.rows, axis=-2)
        left *= z.conj().take(self.partners, axis=-1).take(self.partners, axis=-2)
        half, swap = (left[:, 0] + left[:, 1]) / 2, self.transposed
        whole = half + half.take(swap, axis=-1).take(swap, axis=-2).conj()
        return whole.real + whole.imag.take(swap, axis=-1)


def best_in_subspaces(
    vectors: Array, allowed: Array, gains: Array, gap: float
) -> tuple[Array, Array]:
    """Effects, the last inconclusive, with the highest Σ_j Tr(`gains`_j E_j), and its bound.

    E_j lies in the span of those orthonormal columns of `vectors` (batch, classes, d, d) that
    are `allowed` (batch, classes, d).
    """
    labels, places = np.nonzero(allowed.any(axis=0))
    if not len(labels):
        return with_inconclusive(np.zeros(vectors.shape, complex)), np.zeros(len(vectors))
    vectors = vectors * allowed[..., None, :]
    columns, same = vectors.swapaxes(1, 2)[:, :, labels, places], labels[:, None] == labels
    packed = dagger(columns) @ (gains @ vectors).swapaxes(1, 2)[:, :, labels, places] * same
    scale = np.abs(packed).max(axis=(1, 2), keepdims=True).clip(gap)
    # A column that only other problems of the batch allow is zero here, and its weight a loss.
    absent = ~allowed[:, labels, places, None] * np.eye(len(same))
    program = Packing(columns, packed / scale - absent, labels)
    blocks, dual = interior_point(program, min(gap / 2 / scale.max(), 1e-4))
    spread = columns @ positive_part(program.weights(dual))
    owned = labels == np.arange(vectors.shape[1])[:, None, None]
    effects = (spread[:, None] * owned) @ dagger(columns)[:, None]
    top = np.linalg.eigvalsh(effects.sum(axis=1))[:, -1]
    effects /= np.where(top > 1e-3, top, 1)[:, None, None, None]
    roof, side = scale * positive_part(blocks[0][:, 0]), program.sides[:, 0]
    excess = np.linalg.eigvalsh(packed - dagger(side) @ roof @ side * same)[:, -1].clip(0)
    bound = np.einsum("bxx->b", roof).real + min(columns.shape[1:]) * excess
    return with_inconclusive(effects), bound


def with_inconclusive(effects: Array) -> Array:
    rest = np.eye(effects.shape[-1]) - effects.sum(axis=-3, keepdims=True)
    return np.concatenate([effects, rest], axis=-3)


def positive_part(matrices: Array) -> Array:
    values, vectors = eigensystem(matrices)
    return product(vectors * values.clip(0)[..., None, :], dagger(vectors))
