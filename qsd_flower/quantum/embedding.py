"""A qudit in a circuit: it takes the lowest basis states of enough qubits."""

import numpy as np

from qsd_flower.arrays import Array


def qubits_for(dimension: int) -> int:
    return (dimension - 1).bit_length()


def embed(operators: Array) -> Array:
    """(..., d, d), padded with zeros to whole qubits."""
    size = operators.shape[-1]
    spare = (0, 2 ** qubits_for(size) - size)
    return (
        np.pad(operators, [(0, 0)] * (operators.ndim - 2) + [spare] * 2) if spare[1] else operators
    )
