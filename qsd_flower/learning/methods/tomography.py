"""`method=tomography`: estimate the states from pooled counts, then solve for the measurement."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.method import (
    Arrays,
    Format,
    Learned,
    Method,
    Replies,
    Shots,
    State,
    Task,
)
from qsd_flower.learning.methods.pauli_tomography import PauliTomography
from qsd_flower.learning.methods.planar_tomography import PlanarTomography


class Tomography(Method):
    """Settings that adapt for the `ry` circuit, and Pauli bases for any other."""

    shots: Shots

    def most_shots(self, task: Task) -> int:
        return self.shots

    def adds(self, task: Task) -> bool:
        return True

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return self._scheme(task).start(task, rng)

    def instruct(self, task: Task, state: State) -> Arrays:
        return self._scheme(task).instruct(task, state)

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        return self._scheme(task).train(task, batch, received)

    def reply_format(self, task: Task) -> Format:
        return self._scheme(task).reply_format(task)

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        return self._scheme(task).aggregate(task, state, replies, priors)

    def learned(self, task: Task, state: State) -> Learned:
        return self._scheme(task).learned(task, state)

    def _scheme(self, task: Task) -> Method:
        return (PlanarTomography if task.circuit.is_ry else PauliTomography)(shots=self.shots)
