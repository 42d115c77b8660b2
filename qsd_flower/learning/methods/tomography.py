"""`method=tomography`: estimate the states from pooled counts, then solve for the measurement."""

from itertools import product

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.inference.estimation import estimate_states
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.method import (
    Format,
    Learned,
    Method,
    Reply,
    Shots,
    State,
    Task,
    target_priors,
    total,
)
from qsd_flower.learning.methods.planar_tomography import PlanarTomography
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.optimum import optimal_povm

# (RZ angle, RY angle) that turn the +1 eigenstate of X, Y and Z into |0⟩.
BASIS_ANGLES = [(0, -np.pi / 2), (-np.pi / 2, -np.pi / 2), (0, 0)]
COUNTS_AT_ONCE = 1 << 17


class Tomography(Method):
    """Pauli bases, maximum-likelihood states, and the best of all POVMs for them."""

    shots: Shots

    def suited_to(self, task: Task) -> Method:
        return PlanarTomography(shots=self.shots) if task.circuit.is_ry else self

    def instruct(self, task: Task, state: State, client: int) -> list[Array]:
        return []

    def train(self, task: Task, batch: Batch, received: list[Array]) -> list[Array]:
        qubits = task.qubits
        settings = np.array([*product(BASIS_ANGLES, repeat=qubits)], np.float32)[:, ::-1]
        return [batch.tally(basis_change(qubits), settings.reshape(1, 3**qubits, -1), self.shots)]

    def reply_format(self, task: Task) -> Format:
        return [((task.repeats, task.classes, 3**task.qubits, 2**task.qubits), np.uint32)]

    def aggregate(
        self, task: Task, state: State, replies: list[Reply], priors: Array | None
    ) -> State:
        counts = state.get("counts", 0) + total(replies, 0)
        return {"counts": counts, "priors": target_priors(priors, counts.sum(axis=(2, 3)))}

    def learned(self, task: Task, state: State) -> Learned:
        counts, priors = state["counts"], state["priors"][..., None, None]
        # Numerical error is kept to about a hundredth of the statistical one.
        accuracy = 0.01 / np.sqrt(counts[0].sum())
        parts = list(chunks(len(counts), counts[0].size, COUNTS_AT_ONCE))
        states = np.concatenate(
            [estimate_states(counts[part], tolerance=accuracy) for part in parts]
        )
        povms = [optimal_povm(priors[part] * states[part], gap=accuracy / 10) for part in parts]
        return Learned(povm=np.concatenate(povms), states=states)


def basis_change(qubits: int) -> Circuit:
    """RZ then RY on each qubit, all of which are measured."""
    gates = [
        Gate(name, (qubit,), parameter=2 * qubit + index)
        for qubit in range(qubits)
        for index, name in enumerate(["rz", "ry"])
    ]
    return Circuit(qubits, qubits, tuple(gates), tuple(range(qubits)), tuple(range(2**qubits)))
