"""`method=local`: the baseline, in which each lab learns alone."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.methods.descent import (
    OptimizerDescent,
    fresh_optimizer,
    of_present,
    optimizer_format,
    random_angles,
)
from qsd_flower.learning.methods.method import Arrays, Format, Learned, Replies, State, Task


class Local(OptimizerDescent):
    """One long round, paused now and then to be scored.

    The server only holds a lab's angles and optimizer state, and hands them back to that lab.
    """

    is_federated: ClassVar[bool] = False
    takes_dropout: ClassVar[bool] = True

    def start(self, task: Task, rng: np.random.Generator) -> State:
        theta = random_angles((task.clients, *task.angles_shape), rng)
        return {"theta": theta, **fresh_optimizer(task, task.clients)}

    def instruct(self, task: Task, state: State) -> Arrays:
        return state

    def reply_format(self, task: Task) -> Format:
        return {"theta": (task.angles_shape, np.float32), **optimizer_format(task)}

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        for name, array in of_present(replies, lambda name: state[name][replies.labs]).items():
            state[name][replies.labs] = array
        return state

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"])
