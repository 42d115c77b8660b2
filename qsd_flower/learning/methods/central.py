"""`method=central`: one learner on the union of the labs' samples."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import choose
from qsd_flower.errors import InputError
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import at_each_lab
from qsd_flower.learning.methods.method import Arrays, State, Task
from qsd_flower.learning.methods.moves import MoveAveraging
from qsd_flower.learning.optimizers import MOMENTS, OPTIMIZERS


class Central(MoveAveraging):
    """Minibatch descent with one optimizer. A minibatch is the next sample of every lab.

    A state cannot be copied to the learner, so its own lab measures it, at the learner's angles.
    """

    optimizer: str

    def __post_init__(self) -> None:
        super().__post_init__()
        choose(OPTIMIZERS, self.optimizer, "method.optimizer")

    def sync_every(self, asked: int, samples: int | list[int]) -> int:
        if np.unique(samples).size > 1:
            raise InputError(
                "samples: method=central needs one number for all labs, or its last steps would "
                f"see only the largest labs and not the union; got {samples!s:.60}"
            )
        return 1

    def caveats(self, task: Task) -> list[str]:
        return ["The central learner takes one sample from every lab a step, so sync_every is 1."]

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
