"""A federation from one common start, to be completed by a local rule and a server rule."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.aggregation import wrap
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import LocalDescent, random_angles, where_heard
from qsd_flower.learning.methods.method import Arrays, Format, Learned, Replies, State, Task


class MoveAveraging(LocalDescent):
    """Labs descend from the shared angles, and the server rule gets the mean of their moves.

    A move is the sum of a lab's steps, so it is the same wherever the circle is cut.
    """

    takes_dropout: ClassVar[bool] = True

    def server_rule(self, state: State, move: Array) -> State:
        """What changes in the state, given the labs' mean `move` (repeats, parameters)."""
        return {"theta": state["theta"] + move}

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return {"theta": random_angles(task.angles_shape, rng)}

    def instruct(self, task: Task, state: State) -> Arrays:
        return {"theta": state["theta"][None].astype(np.float32)}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        return {"move": self.descend(task, batch, received) - received["theta"]}

    def reply_format(self, task: Task) -> Format:
        return {"move": (task.angles_shape, np.float32)}

    def adds(self, task: Task) -> bool:
        return True

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        weight = np.broadcast_to(samples[:, None], (len(samples), task.repeats))
        return reply | {"move": weight[..., None] * reply["move"], "weight": weight}

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        weight = replies.total("weight")
        moved = self.server_rule(state, replies.total("move") / np.maximum(weight, 1)[:, None])
        moved = where_heard(weight > 0, moved, state)
        return state | moved | {"theta": wrap(moved["theta"])}

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None].astype(np.float32))
