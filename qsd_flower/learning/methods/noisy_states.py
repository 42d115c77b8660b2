"""States from Pauli counts with added noise. These may be negative, and so have no likelihood."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.designs import pauli_bases


def states_from_noisy(counts: Array, shots: Array, variance: float, size: int) -> Array:
    """The states nearest to the linear inversion: (..., bases, outcomes) → (..., size, size).

    `shots` (..., bases) are estimates. The more of the counts is noise, the more mixed the state.
    """
    *batch, bases, outcomes = counts.shape
    qubits, shots = outcomes.bit_length() - 1, shots.clip(0)
    mean = shots.mean(axis=-1, keepdims=True)
    # 1 / shots, shrunk by the squared error that noise adds: variance (10/3)ⁿ / mean².
    weights = (mean + 1) / (shots + 1) * mean / (mean**2 + variance * (10 / 3) ** qubits + 1e-9)
    frequencies = (counts * weights[..., None]).reshape(-1, bases * outcomes)
    inverted = undepolarised(pauli_bases(qubits).combine(frequencies) / bases, qubits)
    return nearest_states(inverted[:, :size, :size]).reshape(*batch, size, size)


def undepolarised(operators: Array, qubits: int) -> Array:
    """X → 3X − Tr(X) 1 on each qubit of (n, d, d), which undoes a random Pauli measurement."""
    for qubit in range(qubits):
        sides = (2**qubit, 2, 2 ** (qubits - 1 - qubit))
        split = operators.reshape(-1, *sides, *sides)
        traced = np.einsum("naibcid,jk->najbckd", split, np.eye(2))
        operators = (3 * split - traced).reshape(operators.shape)
    return operators


def nearest_states(operators: Array) -> Array:
    """In the Frobenius norm: the eigenvalues are shifted alike, and cut at 0, to sum to 1."""
    values, vectors = np.linalg.eigh(operators)
    shifts = (values[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, values.shape[1] + 1)
    values = (values - shifts.max(axis=1, keepdims=True)).clip(0)
    return (vectors * values[:, None]) @ dagger(vectors)
