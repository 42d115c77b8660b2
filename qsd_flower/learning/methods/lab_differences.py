"""The ways in which labs' states tend to differ, as covariances of their Pauli expectations."""

import numpy as np

from qsd_flower.arrays import Array


def _change(*entries: tuple[int, int, float]) -> Array:
    """Of one qubit's expectations of 1, X, Y and Z, from (to, from, rate)."""
    matrix = np.zeros((4, 4))
    for row, column, rate in entries:
        matrix[row, column] = rate
    return matrix


ROTATIONS = [_change((i, j, 1), (j, i, -1)) for i, j in [(2, 3), (3, 1), (1, 2)]]
DEPOLARISING = _change((1, 1, -1), (2, 2, -1), (3, 3, -1))
DEPHASING = _change((1, 1, -1), (2, 2, -1))
DAMPING = _change((1, 1, -0.5), (2, 2, -0.5), (3, 3, -1), (3, 0, 1))


def channel_moves(expectations: Array) -> list[Array]:
    """How a little of each kind of channel moves (repeats, classes, 4ⁿ).

    Each kind is (ways, repeats, classes, 4ⁿ), and its ways vary independently from lab to lab.
    """
    qubits = expectations.shape[-1].bit_length() // 2

    def on_each_qubit(change: Array) -> Array:
        splits = (expectations.reshape(-1, 4, 4**qubit) for qubit in range(qubits))
        return np.array([(change @ split).reshape(expectations.shape) for split in splits])

    turns = [on_each_qubit(change) for change in ROTATIONS]
    decays = [on_each_qubit(change) for change in (DEPOLARISING, DEPHASING, DAMPING)]
    together = [moves.sum(axis=0, keepdims=True) for moves in turns + decays]
    if qubits == 1:
        return together
    return [*together, np.concatenate(turns), decays[0], expectations[None]]
