"""`method=fedavg`: the paper's federation."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.learning.aggregation import (
    circular_mean,
    circular_median,
    dissent,
    on_circle,
    trimmed_mean,
    wrap,
)
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import (
    OptimizerDescent,
    fresh_optimizer,
    optimizer_format,
    where_heard,
)
from qsd_flower.learning.methods.method import Arrays, Format, Learned, Replies, State, Task


class AngleAveraging(OptimizerDescent):
    """Labs train from the shared angles with a fresh optimizer, and the server averages them.

    A lone lab is never moved by an average, so it keeps its optimizer from round to round.
    """

    average: Literal["mean", "median", "trimmed"]
    trim: Annotated[float, Meta(ge=0, le=0.5)]
    momentum: Annotated[float, Meta(ge=0, lt=1)]

    def instruct(self, task: Task, state: State) -> Arrays:
        theta = state["theta"] if state else np.zeros(task.angles_shape, np.float32)
        kept = fresh_optimizer(task, 1) if task.clients == 1 else {}
        return {"theta": theta[None]} | {name: state.get(name, kept[name]) for name in kept}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        if batch.round == 1:
            received = received | {"theta": 2 * np.pi * batch.random(task.circuit.parameters)}
        return super().train(task, batch, received)

    def reply_format(self, task: Task) -> Format:
        kept = optimizer_format(task) if task.clients == 1 else {}
        return {"theta": (task.angles_shape, np.float32), **kept}

    def adds(self, task: Task) -> bool:
        return self.average == "mean" and task.clients > 1

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        return on_circle(reply["theta"], samples)

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        target = self._average(task, state, replies)
        if not state:
            record = np.zeros((task.clients, task.repeats if self.average == "trimmed" else 0))
            first = {"theta": target, "velocity": np.zeros_like(target), "dissent": record}
            return replies.arrays | first
        moved = self.server_rule(state, wrap(target - state["theta"]))
        if self.adds(task):
            is_heard = np.logical_or(replies.total("sin"), replies.total("cos")).any(axis=1)
            moved = where_heard(is_heard, moved, state)
        return state | replies.arrays | moved | {"theta": wrap(moved["theta"])}

    def server_rule(self, state: State, move: Array) -> State:
        """What changes in the state, given the labs' average `move` (repeats, parameters)."""
        velocity = move + self.momentum * state["velocity"]
        return {"theta": state["theta"] + velocity, "velocity": velocity}

    def _average(self, task: Task, state: State, replies: Replies) -> Array:
        if self.adds(task):
            return np.arctan2(replies.total("sin"), replies.total("cos")).astype(np.float32)
        angles, weights = replies["theta"], replies.samples
        # At first the labs are far apart, so their moves cannot be compared.
        if not state or self.average == "mean":
            return circular_mean(angles, weights)
        if self.average == "median":
            return circular_median(angles, weights)
        # One round cannot tell a faulty lab from an unlucky one; its record can.
        state["dissent"][replies.labs] += dissent(wrap(angles - state["theta"]))
        return trimmed_mean(angles, weights, state["dissent"][replies.labs], self.trim)

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None])
