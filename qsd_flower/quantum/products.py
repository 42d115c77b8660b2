"""Families of tensor products of Hermitian operators, which are never multiplied out."""

from collections.abc import Sequence
from math import prod

import numpy as np

from qsd_flower.arrays import Array

BLOCK_DIMENSION = 4  # up to here, one matrix product is quicker than one for each factor


class Products:
    """Every product M of one operator from each of `factors`, which are (operators, m, m).

    The order is that of `np.kron`: the last factor varies fastest, and holds qubit 0. A single
    factor is a general family.
    """

    def __init__(self, factors: Sequence[Array]) -> None:
        self.factors = tuple(np.ascontiguousarray(factor, complex) for factor in factors)
        blocks = [self.factors[0]]
        for factor in self.factors[1:]:
            if blocks[-1].shape[-1] * factor.shape[-1] <= BLOCK_DIMENSION:
                blocks[-1] = np.kron(blocks[-1], factor)
            else:
                blocks.append(factor)
        self.count = prod(map(len, blocks))
        self._sides = [block.shape[-1] for block in blocks]
        self.dimension = prod(self._sides)
        self._blocks = [np.ascontiguousarray(block).reshape(len(block), -1) for block in blocks]
        # From (batch, all row indices, all column indices) to each block's row and column.
        places = range(1, len(blocks) + 1)
        self._paired = [0, *(axis for place in places for axis in (place, place + len(blocks)))]
        self._unpaired = np.argsort(self._paired).tolist()

    def traces(self, operators: Array) -> Array:
        """Tr(Mρ) for every product M: Hermitian (..., d, d) → (..., count)."""
        values = operators.reshape(-1, *self._sides, *self._sides).transpose(self._paired)
        values, remaining = np.ascontiguousarray(values, complex), self.dimension**2
        for block in self._blocks[:-1]:
            remaining //= block.shape[1]
            values = block.conj() @ values.reshape(-1, block.shape[1], remaining)
        traces = values.reshape(-1, remaining).view(float) @ self._blocks[-1].view(float).T
        return traces.reshape(*operators.shape[:-2], self.count)

    def combine(self, weights: Array) -> Array:
        """Σ_M w_M M: real (..., count) → (..., d, d)."""
        last = self._blocks[-1]
        values = (weights.reshape(-1, len(last)) @ last.view(float)).view(complex)
        done = last.shape[1]
        for block in self._blocks[-2::-1]:
            values = block.T @ values.reshape(-1, len(block), done)
            done *= block.shape[1]
        values = values.reshape(-1, *(side for side in self._sides for _ in range(2)))
        shape = (*weights.shape[:-1], self.dimension, self.dimension)
        return values.transpose(self._unpaired).reshape(shape)


class Families:
    """Several `Products` of one dimension, end to end."""

    def __init__(self, members: Sequence[Products]) -> None:
        self.members, self.dimension = tuple(members), members[0].dimension
        self.offsets = np.cumsum([0, *(member.count for member in members)])
        self.count = int(self.offsets[-1])

    def traces(self, operators: Array) -> Array:
        return np.concatenate([member.traces(operators) for member in self.members], axis=-1)

    def combine(self, weights: Array) -> Array:
        parts = zip(self.members, np.split(weights, self.offsets[1:-1], axis=-1), strict=True)
        return np.sum([member.combine(part) for member, part in parts], axis=0)
