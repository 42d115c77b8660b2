"""Pauli strings and Pauli bases in Qiskit's order: the rightmost letter is qubit 0."""

from functools import cache
from itertools import product

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.products import Products

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def basis_names(qubits: int) -> list[str]:
    """The 3^qubits bases, in the order of every `bases` axis."""
    return ["".join(letters) for letters in product("XYZ", repeat=qubits)]


def expectations(operators: Array) -> Array:
    """Tr(Pρ) for every product P of I, X, Y and Z: Hermitian (..., d, d) → (..., strings)."""
    return _strings(operators.shape[-1].bit_length() - 1).traces(operators)


def from_expectations(values: Array) -> Array:
    """Σ_P v_P P / d, the inverse of `expectations`: (..., strings) → (..., d, d)."""
    qubits = (values.shape[-1].bit_length() - 1) // 2
    return _strings(qubits).combine(values / 2**qubits)


@cache
def _strings(qubits: int) -> Products:
    return Products([PAULIS] * qubits)
