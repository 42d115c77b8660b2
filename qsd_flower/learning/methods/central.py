"""`method=central`: one learner on the union of the labs' samples."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import choose
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import at_each_lab
from qsd_flower.learning.methods.method import Arrays, State, Task
from qsd_flower.learning.methods.moves import MoveAveraging
from qsd_flower.learning.optimizers import MOMENTS, OPTIMIZERS


class Central(MoveAveraging):
    """Minibatch descent with one optimizer. A minibatch is the next sample of every lab.

    A state cannot be copied to the learner, so its own lab measures it, at the learner's angles.
    """

    sync_every: ClassVar[int | None] = 1
    optimizer: str

    def __post_init__(self) -> None:
        super().__post_init__()
        choose(OPTIMIZERS, self.optimizer, "method.optimizer")

    def caveats(self, task: Task) -> list[str]:
        return [
            "Each step takes the next sample of every lab that has one left, so sync_every is 1."
        ]

    def start(self, task: Task, rng: np.random.Generator) -> State:
        moments = np.zeros((task.repeats, MOMENTS, task.circuit.parameters))
        return super().start(task, rng) | {"moments": moments, "steps": np.zeros((task.repeats, 1))}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        (gradient,) = self.gradients(task, batch, at_each_lab(received["theta"], batch))
        return {"move": -gradient}

    def server_rule(self, state: State, move: Array) -> State:
        moments, steps = state["moments"].copy(), state["steps"] + 1
        direction = OPTIMIZERS[self.optimizer](-move, moments.swapaxes(0, 1), steps)
        return {"theta": state["theta"] - self.lr * direction, "moments": moments, "steps": steps}
