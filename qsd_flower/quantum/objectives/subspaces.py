"""The best measurement whose conclusive effects each lie in a given subspace."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.constrained import traces
from qsd_flower.quantum.objectives.interior import Blocks, from_real, interior_point, to_real

# A circuit search has no subspaces, and is charged this much for each unit of straying from them.
PENALTY = 100.0


class Packing:
    """The highest Tr(G W) with V W V† ≤ 1, over W ≥ 0 that has one block for each label.

    The entries of W are the program's dual, so that there are few of them. The first block of the
    primal is the Y of the bound.
    """

    def __init__(self, columns: Array, gains: Array, labels: Array) -> None:
        self.columns = columns[:, None]
        self.rows, self.partners = np.nonzero(labels[:, None] == labels)
        batch, size, count = columns.shape
        self.costs = [-np.tile(np.eye(size), (batch, 1, 1, 1)), np.zeros((batch, 1, count, count))]
        self.targets = -to_real(gains)[:, self.rows, self.partners]

    def apply(self, blocks: Blocks) -> Array:
        difference = blocks[1] - dagger(self.columns) @ blocks[0] @ self.columns
        return to_real(difference)[:, 0, self.rows, self.partners]

    def adjoint(self, dual: Array) -> Blocks:
        entries = np.zeros(self.costs[1].shape)
        entries[:, 0, self.rows, self.partners] = dual
        weights = from_real(entries)
        return [-self.columns @ weights @ dagger(self.columns), weights]

    def curvature(self, blocks: Blocks, inverses: Blocks) -> Array:
        x, z = (
            np.concatenate([dagger(self.columns) @ first @ self.columns, second], axis=1)
            for first, second in (blocks, inverses)
        )

        def product(c: Array, d: Array) -> Array:
            a, b = self.rows[:, None], self.partners[:, None]
            return (x[..., a, c] * z[..., d, b] + z[..., a, c] * x[..., d, b]).sum(axis=1) / 2

        return product(self.rows, self.partners).real + product(self.partners, self.rows).imag


def best_in_subspaces(
    vectors: Array, allowed: Array, gains: Array, gap: float
) -> tuple[Array, Array]:
    """Effects, the last inconclusive, with the highest Σ_j Tr(`gains`_j E_j), and its bound.

    E_j lies in the span of those orthonormal columns of `vectors` (batch, classes, d, d) that
    are `allowed` (batch, classes, d).
    """
    batch, _, size, _ = vectors.shape
    labels, places = np.nonzero(allowed.any(axis=0))
    if not len(labels):
        return with_inconclusive(np.zeros(vectors.shape, complex)), np.zeros(batch)
    vectors = vectors * allowed[..., None, :]
    columns = vectors.swapaxes(1, 2)[:, :, labels, places]
    inner = dagger(vectors) @ gains @ vectors
    same = labels[:, None] == labels
    packed = inner[:, labels[:, None], places[:, None], places] * same
    # A column that only other problems of the batch allow is zero here, and its weight a loss.
    program = Packing(
        columns, packed - ~allowed[:, labels, places, None] * np.eye(len(same)), labels
    )
    blocks, dual = interior_point(program, gap / 2)
    weights = np.zeros(vectors.shape, complex)
    rows, partners = program.rows, program.partners
    entries = program.adjoint(dual)[1][:, 0, rows, partners]
    weights[:, labels[rows], places[rows], places[partners]] = entries
    effects = vectors @ positive_part(weights) @ dagger(vectors)
    top = np.linalg.eigvalsh(effects.sum(axis=1))[:, -1]
    effects /= np.where(top > 1e-3, top, 1)[:, None, None, None]
    roof = positive_part(blocks[0])
    excess = np.linalg.eigvalsh(inner - dagger(vectors) @ roof @ vectors).max(axis=(1, 2))
    return with_inconclusive(effects), traces(roof[:, 0], np.eye(size)) + size * excess.clip(0)


def with_inconclusive(effects: Array) -> Array:
    rest = np.eye(effects.shape[-1]) - effects.sum(axis=-3, keepdims=True)
    return np.concatenate([effects, rest], axis=-3)


def positive_part(matrices: Array) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values.clip(0)[..., None, :]) @ dagger(vectors)
