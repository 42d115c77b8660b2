"""`method=personal` in the Pauli bases."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.losses import rewarded_states
from qsd_flower.learning.methods.method import Arrays, Learned, Replies, State, Task
from qsd_flower.learning.methods.noisy_states import nearest_states
from qsd_flower.learning.methods.pauli_tomography import likeliest, pauli_counts
from qsd_flower.learning.methods.personal_scheme import PersonalScheme
from qsd_flower.learning.methods.random_effects import PRIOR_PRECISION
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.quantum.optimum import optimal_povm
from qsd_flower.quantum.paulis import PAULIS

GAP = 1e-4
LEAST_VARIANCE = 0.1  # of a shot
# What outcomes 0 and 1 in the bases X, Y and Z say of 1, X, Y and Z.
SIGNS = np.hstack([np.ones((6, 1)), np.kron(np.eye(3), [[1], [-1]])])


class PauliPersonal(PersonalScheme):
    """Each Pauli operator's mean over the shots that measure it; then the nearest states.

    An `offset` takes the pooled means to those of the likeliest states, so labs that are alike get
    what `method=tomography` gives.
    """

    def paulis(self, task: Task) -> Array:
        return np.arange(1, 4**task.qubits)

    def block(self) -> int:
        return 1

    def shot_variance(self, mean: Array) -> Array:
        return (1 - mean**2).clip(LEAST_VARIANCE)

    def settings_and_outcomes(self, task: Task) -> tuple[int, int]:
        return 3**task.qubits, 2**task.qubits

    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        return pauli_counts(task, batch, self.shots)

    def start(self, task: Task, rng: np.random.Generator) -> State:
        shape = (task.repeats, task.classes, len(self.paulis(task)))
        return super().start(task, rng) | {"offset": np.zeros(shape)}

    def instruct(self, task: Task, state: State) -> Arrays:
        return super().instruct(task, state) | {"offset": state["offset"][None]}

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        new = super().aggregate(task, state, replies, priors)
        counts = new["counts"]
        chances = pauli_bases(task.qubits).probabilities(likeliest(counts)).reshape(counts.shape)
        shots, signal = self.evidence(task, np.array([chances, counts]), {})
        variance = self.by_class(task, self.shot_variance(new["mean"]))
        linear = signal[1] / (shots[1, ..., 0] + PRIOR_PRECISION * variance)
        return new | {"offset": signal[0] / shots[0, ..., 0] - linear}

    def evidence(self, task: Task, counts: Array, received: Arrays) -> tuple[Array, Array]:
        qubits = task.qubits
        split = counts.reshape(-1, *[3] * qubits, *[2] * qubits)
        paired = split.transpose(0, *np.arange(1, 2 * qubits + 1).reshape(2, -1).T.ravel())
        shots, signal = (
            _on_each_qubit(paired, table, qubits).reshape(*counts.shape[:3], -1)[..., 1:]
            for table in (np.abs(SIGNS), SIGNS)
        )
        return shots[..., None], signal

    def measurements(self, task: Task, vectors: Array, received: Arrays) -> Learned:
        qubits, size, priors = task.qubits, task.dimension, received["priors"][0]
        full = self.expectations(task, vectors + received["offset"]).reshape(-1, 4**qubits)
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
