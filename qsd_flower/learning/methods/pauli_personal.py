"""`method=personal` in the Pauli bases."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.losses import rewarded_states
from qsd_flower.learning.methods.method import Arrays, Learned, Task
from qsd_flower.learning.methods.noisy_states import nearest_states
from qsd_flower.learning.methods.pauli_tomography import pauli_counts
from qsd_flower.learning.methods.personal_scheme import PersonalScheme
from qsd_flower.quantum.optimum import optimal_povm
from qsd_flower.quantum.paulis import PAULIS

GAP = 1e-4
LEAST_VARIANCE = 0.1  # of a shot
# What outcomes 0 and 1 in the bases X, Y and Z say of 1, X, Y and Z.
SIGNS = np.hstack([np.ones((6, 1)), np.kron(np.eye(3), [[1], [-1]])])


class PauliPersonal(PersonalScheme):
    """Each Pauli operator's mean over the shots that measure it; then the nearest states."""

    def paulis(self, task: Task) -> Array:
        return np.arange(1, 4**task.qubits)

    def block(self) -> int:
        return 1

    def shot_variance(self, mean: Array) -> Array:
        return (1 - mean**2).clip(LEAST_VARIANCE)

    def evidence(self, task: Task, batch: Batch, received: Arrays) -> tuple[Array, Array]:
        counts, qubits = pauli_counts(task, batch, self.shots), task.qubits
        split = counts.reshape(-1, *[3] * qubits, *[2] * qubits)
        paired = split.transpose(0, *np.arange(1, 2 * qubits + 1).reshape(2, -1).T.ravel())
        shots, signal = (
            _on_each_qubit(paired, table, qubits).reshape(*counts.shape[:3], -1)[..., 1:]
            for table in (np.abs(SIGNS), SIGNS)
        )
        return shots[..., None], signal

    def measurements(self, task: Task, vectors: Array, priors: Array) -> Learned:
        qubits, size = task.qubits, task.dimension
        full = self.expectations(task, vectors).reshape(-1, 4**qubits)
        paired = _on_each_qubit(full, np.reshape(PAULIS, (4, 4)) / 2, qubits)
        order = np.arange(1, 2 * qubits + 1).reshape(-1, 2).T.ravel()
        split = paired.reshape(-1, *[2] * 2 * qubits).transpose(0, *order)
        operators = split.reshape(-1, 2**qubits, 2**qubits)[:, :size, :size]
        states = nearest_states(operators).reshape(*vectors.shape[:-1], size, size)
        povm = optimal_povm(rewarded_states(task.objective, states, priors), gap=GAP)
        return Learned(povm=povm, states=states, priors=priors)


def _on_each_qubit(values: Array, table: Array, qubits: int) -> Array:
    """With `table` (a, b): (n, a^qubits) → (n, b^qubits)."""
    for _ in range(qubits):
        values = values.reshape(len(values), len(table), -1).mT @ table
    return values.reshape(len(values), -1)
