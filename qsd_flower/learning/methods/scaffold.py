"""`method=scaffold`: Karimireddy et al., SCAFFOLD (2020), Algorithm 1 with option II."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Positive
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.method import Arrays, Format, Replies, State, Task
from qsd_flower.learning.methods.moves import MoveAveraging


class Scaffold(MoveAveraging):
    """A lab remembers its `own_control` c_i. The server's `control` c is their mean over all."""

    takes_dropout: ClassVar[bool] = True
    server_lr: Positive

    def local_rule(self, gradient: Array, theta: Array, own: Arrays, step: int) -> Array:
        return gradient - own["own_control"] + own["control"]

    def server_rule(self, state: State, move: Array) -> State:
        return {"theta": state["theta"] + self.server_lr * move}

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return super().start(task, rng) | {"control": np.zeros(task.angles_shape)}

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        return {"own_control": np.zeros((labs, *task.angles_shape), np.float32)}

    def instruct(self, task: Task, state: State) -> Arrays:
        control = state["control"][None].astype(np.float32)
        return super().instruct(task, state) | {"control": control}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        """c_i ← c_i − c + (x − y_i) / (K lr), after K steps from x to y_i."""
        reply = super().train(task, batch, received)
        change = -received["control"] - reply["move"] / (batch.steps * self.lr)
        return reply | {"control_change": change, "own_control": received["own_control"] + change}

    def reply_format(self, task: Task) -> Format:
        return super().reply_format(task) | {"control_change": (task.angles_shape, np.float32)}

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        """Labs count alike, as in the paper."""
        return super().summands(task, reply, np.ones_like(samples))

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        control = state["control"] + replies.total("control_change") / task.clients
        return super().aggregate(task, state, replies, priors) | {"control": control}
