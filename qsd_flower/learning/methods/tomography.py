"""`method=tomography`: estimate the states from pooled counts, then solve for the measurement."""

import math
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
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
from qsd_flower.learning.methods.planar_objectives import PlanarObjectives
from qsd_flower.learning.methods.planar_tomography import PlanarTomography
from qsd_flower.privacy.noise import Sensitivity, tally_sensitivity
from qsd_flower.quantum.objectives.linear import Linear

MOST_RELEASES = 10


class Tomography(Method):
    """Settings that adapt for the `ry` circuit, and Pauli bases for any other."""

    takes_dropout: ClassVar[bool] = True
    shots: Shots

    def check(self, task: Task) -> None:
        objective = task.objective
        limit = objective.limit_for(np.full(task.classes, 1 / task.classes))
        if limit and limit.most == 0:
            other = "objective=error_limit" if objective.has_inconclusive else "a limit above 0"
            raise InputError(
                f"objective={objective.name}: no count shows that a chance is exactly 0, so from "
                f"estimated states the result is empty or false; use {other}"
            )
        if task.fit_ansatz and not task.circuit.is_ry and not isinstance(objective, Linear):
            raise InputError(
                f"objective={objective.name} needs a general measurement, not an ansatz's angles; "
                "name no ansatz, or set fit_ansatz=false"
            )

    def most_shots(self, task: Task) -> int:
        return self.shots

    def adds(self, task: Task) -> bool:
        return True

    def sensitivity(self, task: Task) -> Sensitivity:
        (_, _, settings, _), _ = self.reply_format(task)["counts"]
        return tally_sensitivity(self.shots, settings)

    def releases(self, task: Task, samples: float, noise_variance: float) -> int:
        """How many rounds suit `samples` in all, if each round adds noise to every total.

        Aiming wastes less of the shots as 1 / rounds, while the noise grows with the rounds.
        Pauli bases are never aimed.
        """
        if not task.circuit.is_ry:
            return 1
        ratio = samples * self.shots / max(noise_variance, 1e-9)
        return max(1, min(round(math.sqrt(ratio) / 4), MOST_RELEASES))

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        return self._scheme(task).fresh_memory(task, labs)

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
        if not task.circuit.is_ry:
            return PauliTomography(shots=self.shots)
        is_linear = isinstance(task.objective, Linear)
        return (PlanarTomography if is_linear else PlanarObjectives)(shots=self.shots)
