"""Pauli strings and Pauli bases in Qiskit's order: the rightmost letter is qubit 0."""

from functools import cache, reduce
from itertools import product

import numpy as np

from qsd_flower.arrays import Array

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def basis_names(qubits: int) -> list[str]:
    """The 3^qubits bases, in the order of every `bases` axis."""
    return ["".join(letters) for letters in product("XYZ", repeat=qubits)]


def _tensor_power(single: Array, qubits: int) -> Array:
    return reduce(np.kron, [single] * qubits)


@cache
def pauli_strings(qubits: int) -> Array:
    """Every product of I, X, Y and Z: (4^qubits, d, d)."""
    return _tensor_power(PAULIS, qubits)


@cache
def outcome_signs(qubits: int) -> Array:
    """The ±1 that an outcome gives a string, or 0 where its basis does not measure the string.

    Shape (strings, bases, outcomes). Bit 0 is the +1 eigenstate.
    """
    single = np.concatenate([np.ones((1, 3, 2)), np.eye(3)[:, :, None] * [1, -1]])
    return _tensor_power(single, qubits)


def measured_strings(shots: Array, qubits: int) -> Array:
    """How many of the `shots` (..., bases) measure each string: (..., strings)."""
    return shots @ np.abs(outcome_signs(qubits)[:, :, 0]).T


@cache
def _string_entries(qubits: int) -> Array:
    return pauli_strings(qubits).reshape(4**qubits, -1).view(float)


def expectations(operators: Array) -> Array:
    """Tr(Pρ) for every string P: Hermitian (..., d, d) → (..., strings)."""
    *batch, size, _ = operators.shape
    entries = np.ascontiguousarray(operators, complex).reshape(-1, size**2).view(float)
    return (entries @ _string_entries(size.bit_length() - 1).T).reshape(*batch, size**2)


def from_expectations(values: Array) -> Array:
    """Σ_P v_P P / d, the inverse of `expectations`: (..., strings) → (..., d, d)."""
    *batch, strings = values.shape
    qubits = (strings.bit_length() - 1) // 2
    entries = values.reshape(-1, strings) @ _string_entries(qubits) / 2**qubits
    return entries.view(complex).reshape(*batch, 2**qubits, 2**qubits)
