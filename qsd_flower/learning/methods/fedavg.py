"""`method=fedavg`: the paper's federation."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.learning.aggregation import (
    circular_mean,
    circular_median,
    dissent,
    trimmed_mean,
    wrap,
)
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.descent import OptimizerDescent, fresh_optimizer, optimizer_format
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

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        angles, weights = replies["theta"], replies.samples
        if not state:  # the labs began far apart, so their moves cannot be compared yet
            theta = circular_mean(angles, weights)
            record = np.zeros((task.clients, task.repeats if self.average == "trimmed" else 0))
            first = {"theta": theta, "velocity": np.zeros_like(theta), "dissent": record}
            return replies.arrays | first
        if self.average == "trimmed":
            # One round cannot tell a faulty lab from an unlucky one; its record can.
            state["dissent"][replies.labs] += dissent(wrap(angles - state["theta"]))
            target = trimmed_mean(angles, weights, state["dissent"][replies.labs], self.trim)
        else:
            target = (circular_mean if self.average == "mean" else circular_median)(angles, weights)
        velocity = wrap(target - state["theta"]) + self.momentum * state["velocity"]
        moved = {"theta": wrap(state["theta"] + velocity), "velocity": velocity}
        return state | replies.arrays | moved

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None])
