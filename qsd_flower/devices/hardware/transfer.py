"""States, rotations and channels in the Pauli basis, where they are all real.

A rotation is a quaternion (w, x, y, z) of any length, for the unitary w − i(xX + yY + zZ).
"""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.circuit import Gate
from qsd_flower.quantum.paulis import PAULIS, expectations, from_expectations

UNITS = PAULIS * np.array([1, -1j, -1j, -1j])[:, None, None]
NO_ROTATION = np.array([1.0, 0, 0, 0])
HADAMARD = np.array([0.0, 1, 0, 1])
INVERSE = np.array([1, -1, -1, -1])  # as a factor
# A unit quaternion's transfer matrix is quadratic in it: [(a, b), (i, j)] multiplies q_a q_b.
_QUADRATIC = (
    np.einsum("ikl,alm,jmn,bkn->abij", PAULIS, UNITS, PAULIS, UNITS.conj()).real.reshape(16, 16) / 2
)
_PRODUCT = np.einsum("akl,blm,ckm->abc", UNITS, UNITS, UNITS.conj()).real / 2


def coefficients(weighted: Array, qubits: int) -> Array:
    """Tr(P σ_k) of states on the lowest basis states: (classes, d, d) → (4^qubits, classes)."""
    spare = (0, 2**qubits - weighted.shape[-1])
    return np.ascontiguousarray(expectations(np.pad(weighted, [(0, 0), spare, spare])).T)


def of_unitary(unitary: Array) -> Array:
    """The transfer matrix (d², d²) of a unitary (d, d)."""
    return expectations(unitary @ from_expectations(np.eye(unitary.size)) @ dagger(unitary)).T


def of_rotations(quaternions: Array) -> Array:
    """Transfer matrices: (..., 4) → (..., 4, 4)."""
    unit = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
    outer = unit[..., :, None] * unit[..., None, :]
    return (outer.reshape(-1, 16) @ _QUADRATIC).reshape(outer.shape)


def rotation_gradient(quaternions: Array, slopes: Array) -> Array:
    """The gradient (..., 4) of a function with `slopes` (..., 4, 4) in `of_rotations`."""
    form = (slopes.reshape(-1, 16) @ _QUADRATIC.T).reshape(slopes.shape)
    pull = np.einsum("...ab,...b->...a", form, quaternions)
    square = np.vecdot(quaternions, quaternions)[..., None]
    return 2 * (pull - np.vecdot(pull, quaternions)[..., None] / square * quaternions) / square


def product(second: Array, first: Array) -> Array:
    """One rotation after the other: (..., 4) and (..., 4) → (..., 4)."""
    return np.einsum("...a,...b,abc->...c", second, first, _PRODUCT)


def euler_gates(quaternion: Array, qubit: int) -> list[Gate]:
    w, x, y, z = quaternion
    total, difference = np.arctan2(z, w), np.arctan2(-x, y)
    tilt = 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))
    angles = [("rz", total - difference), ("ry", tilt), ("rz", total + difference)]
    return [Gate(name, (qubit,), float(angle)) for name, angle in angles]
