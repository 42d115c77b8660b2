"""`method=local`: the baseline, in which each lab learns alone."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import choose
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import Descent, random_angles
from qsd_flower.learning.methods.method import Format, Learned, Reply, State, Task
from qsd_flower.learning.optimizers import MOMENTS, OPTIMIZERS


class Local(Descent):
    """One long round, paused now and then to be scored.

    The server only holds a lab's angles and optimizer state, and hands them back to that lab.
    """

    is_federated: ClassVar[bool] = False
    optimizer: str

    def __post_init__(self) -> None:
        super().__post_init__()
        choose(OPTIMIZERS, self.optimizer, "method.optimizer")

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return {
            "theta": random_angles((task.clients, *task.angles_shape), rng),
            "moments": np.zeros((task.clients, MOMENTS, *task.angles_shape), np.float32),
            "steps": np.zeros(task.clients, int),
        }

    def instruct(self, task: Task, state: State, client: int) -> list[Array]:
        return [state["theta"][client], state["moments"][client], state["steps"][client, None]]

    def train(self, task: Task, batch: Batch, received: list[Array]) -> list[Array]:
        theta, moments, steps = received
        self.descend(task, batch, theta, moments, int(steps[0]))
        return [theta, moments]

    def descend(self, task: Task, batch: Batch, theta: Array, moments: Array, done: int) -> None:
        """Take one step per sample, in place, after `done` earlier steps."""
        for step, gradient in enumerate(self.gradients(task, batch, theta), done + 1):
            theta -= self.lr * OPTIMIZERS[self.optimizer](gradient, moments, step)

    def reply_format(self, task: Task) -> Format:
        return [(task.angles_shape, np.float32), ((MOMENTS, *task.angles_shape), np.float32)]

    def aggregate(
        self, task: Task, state: State, replies: list[Reply], priors: Array | None
    ) -> State:
        for client, arrays, samples in replies:
            state["theta"][client], state["moments"][client] = arrays
            state["steps"][client] += samples
        return state

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"])
