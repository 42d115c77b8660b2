"""Noisy sources as classical randomness: a draw of a pure state, and of readout flips.

Among several sources, a copy's *kind* is its source's place × classes + its class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qsd_flower.arrays import Array, draw_categories
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.noise import Source


@dataclass(frozen=True, eq=False)
class Mixture:
    """Column k·rank + j of `kets` (2^qubits, kinds·rank) is eigenvector j of kind k."""

    kets: Array
    cumulative: Array  # (rank - 1, kinds)

    def draw(self, kinds: Array, uniform: Callable[[], Array]) -> Array:
        """The column of `kets` that each copy is in."""
        columns = kinds.astype(np.intp, copy=False)
        if not len(self.cumulative):
            return columns
        parts = draw_categories(self.cumulative.take(columns, axis=1), uniform())
        return columns * (len(self.cumulative) + 1) + parts


@lru_cache(maxsize=256)
def mixture_of(sources: tuple[Source, ...], qubits: int, *, real: bool = False) -> Mixture:
    """The noisy states, with ancillas up to `qubits`. A real circuit sees only the `real` part."""
    states = np.concatenate([source.states for source in sources])
    weights, vectors = np.linalg.eigh(states.real if real else states)
    rank = int((weights > 1e-12).sum(axis=1).max())
    weights, vectors = weights[:, ::-1][:, :rank], vectors[..., ::-1][..., :rank]
    kets = np.zeros((2**qubits, weights.size), vectors.dtype)
    kets[: states.shape[-1]] = np.concatenate(vectors, axis=1)
    return Mixture(kets, weights.cumsum(axis=1).T[:-1].astype(np.float32))


def misread(
    outcomes: Array, circuit: Circuit, flips: Array, uniform: Callable[[int], Array]
) -> Array:
    """`outcomes` after readout error: a 0, or a 1, is misread with chance `flips` (2, ...)."""
    if flips.any():
        for bit in range(len(circuit.measured)):
            flipped = uniform(bit) < np.where(outcomes >> bit & 1, flips[1], flips[0])
            outcomes = outcomes ^ (flipped.astype(outcomes.dtype) << bit)
    return outcomes
