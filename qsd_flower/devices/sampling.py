"""A noisy source as classical randomness: a draw of a pure state, and of readout flips."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qsd_flower.arrays import Array, draw_categories
from qsd_flower.quantum.noise import Source


@dataclass(frozen=True, eq=False)
class Mixture:
    """Column k·rank + j of `kets` (2^qubits, classes·rank) is eigenvector j of class k."""

    kets: Array
    cumulative: Array  # (rank - 1, classes)

    def draw(self, labels: Array, rng: np.random.Generator) -> Array:
        """The column of `kets` that each copy is in: (shots,)."""
        columns = labels.astype(np.intp)
        if not len(self.cumulative):
            return columns
        parts = draw_categories(self.cumulative.take(columns, axis=1), rng, labels.shape)
        return columns * (len(self.cumulative) + 1) + parts


@lru_cache(maxsize=256)
def mixture_of(source: Source, qubits: int, *, real: bool = False) -> Mixture:
    """The noisy states, with ancillas up to `qubits`. A real circuit sees only the `real` part."""
    weights, vectors = np.linalg.eigh(source.states.real if real else source.states)
    rank = int((weights > 1e-12).sum(axis=1).max())
    weights, vectors = weights[:, ::-1][:, :rank], vectors[..., ::-1][..., :rank]
    kets = np.zeros((2**qubits, weights.size), vectors.dtype)
    kets[: 2**source.qubits] = np.concatenate(vectors, axis=1)
    return Mixture(kets, weights.cumsum(axis=1).T[:-1].astype(np.float32))


def misread(outcomes: Array, bits: int, source: Source, rng: np.random.Generator) -> Array:
    """`outcomes` (shots,) after the source's readout error."""
    if source.flip_probabilities.any():
        for bit in range(bits):
            flips = rng.random(len(outcomes)) < source.flip_probabilities[outcomes >> bit & 1]
            outcomes = outcomes ^ (flips.astype(np.uint8) << bit)
    return outcomes
