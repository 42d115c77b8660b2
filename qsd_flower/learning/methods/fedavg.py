"""`method=fedavg`: the paper's federation."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array, keyed_rng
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
    of_present,
    optimizer_format,
    random_angles,
    where_heard,
)
from qsd_flower.learning.methods.method import Arrays, Format, Learned, Replies, State, Task


class AngleAveraging(OptimizerDescent):
    """Labs train from the shared angles with a fresh optimizer, and the server averages them.

    A lone lab is never moved by an average, so it keeps its optimizer from round to round.
    """

    takes_dropout: ClassVar[bool] = True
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
        target, is_heard = self._average(task, state, replies), self._is_heard(task, replies)
        own = of_present(replies, self.instruct(task, state).__getitem__)
        if not state:
            record = np.zeros((task.clients, task.repeats if self.average == "trimmed" else 0))
            if not is_heard.all():  # the labs draw the start, unless none came
                start = random_angles(task.angles_shape, keyed_rng(0, "start"))
                target = np.where(is_heard[:, None], target, start)
            return own | {"theta": target, "velocity": np.zeros_like(target), "dissent": record}
        moved = where_heard(is_heard, self.server_rule(state, wrap(target - state["theta"])), state)
        return state | own | moved | {"theta": wrap(moved["theta"])}

    def _is_heard(self, task: Task, replies: Replies) -> Any:
        """Whether any lab was present: (repeats,)."""
        if self.adds(task):
            return np.logical_or(replies.total("sin"), replies.total("cos")).any(axis=1)
        return np.ones(task.repeats, bool) if replies.present is None else replies.present.any(0)

    def server_rule(self, state: State, move: Array) -> State:
        """What changes in the state, given the labs' average `move` (repeats, parameters)."""
        velocity = move + self.momentum * state["velocity"]
        return {"theta": state["theta"] + velocity, "velocity": velocity}

    def _average(self, task: Task, state: State, replies: Replies) -> Array:
        if self.adds(task):
            return np.arctan2(replies.total("sin"), replies.total("cos")).astype(np.float32)
        angles, weights = replies["theta"], replies.samples[:, None]
        if (present := replies.present) is not None:  # an average of nobody is not used
            weights = weights * (present | ~present.any(axis=0))
        # At first the labs are far apart, so their moves cannot be compared.
        if not state or self.average == "mean":
            return circular_mean(angles, weights)
        if self.average == "median":
            return circular_median(angles, weights)
        # One round cannot tell a faulty lab from an unlucky one; its record can.
        state["dissent"][replies.labs] += dissent(wrap(angles - state["theta"]), present)
        return trimmed_mean(angles, weights, state["dissent"][replies.labs], self.trim)

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None])
