"""`method=fedavg`: the paper's federation."""

from typing import Annotated, ClassVar, Literal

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
from qsd_flower.learning.methods.descent import random_angles
from qsd_flower.learning.methods.local import Local
from qsd_flower.learning.methods.method import Format, Learned, Method, Reply, State, Task
from qsd_flower.learning.optimizers import MOMENTS


class AngleAveraging(Local):
    """Labs train from the shared angles with a fresh optimizer, and the server averages them."""

    is_federated: ClassVar[bool] = True
    average: Literal["mean", "median", "trimmed"]
    trim: Annotated[float, Meta(ge=0, le=0.5)]
    momentum: Annotated[float, Meta(ge=0, lt=1)]

    def suited_to(self, task: Task) -> Method:
        if task.clients > 1:
            return self
        return Local(lr=self.lr, gradient=self.gradient, shots=self.shots, optimizer=self.optimizer)

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return {}

    def instruct(self, task: Task, state: State, client: int) -> list[Array]:
        return [state["theta"]] if state else []

    def train(self, task: Task, batch: Batch, received: list[Array]) -> list[Array]:
        theta = received[0] if received else random_angles(task.angles_shape, batch.rng)
        self.descend(task, batch, theta, np.zeros((MOMENTS, *theta.shape), np.float32), 0)
        return [theta]

    def reply_format(self, task: Task) -> Format:
        return [(task.angles_shape, np.float32)]

    def aggregate(
        self, task: Task, state: State, replies: list[Reply], priors: Array | None
    ) -> State:
        angles = np.stack([reply.arrays[0] for reply in replies])
        weights = np.array([reply.samples for reply in replies])
        if not state:  # the labs began far apart, so their moves cannot be compared yet
            theta = circular_mean(angles, weights)
            record = np.zeros((task.clients, task.repeats if self.average == "trimmed" else 0))
            return {"theta": theta, "velocity": np.zeros_like(theta), "dissent": record}
        if self.average == "trimmed":
            # One round cannot tell a faulty lab from an unlucky one; its record can.
            clients = [reply.client for reply in replies]
            state["dissent"][clients] += dissent(wrap(angles - state["theta"]))
            target = trimmed_mean(angles, weights, state["dissent"][clients], self.trim)
        else:
            target = (circular_mean if self.average == "mean" else circular_median)(angles, weights)
        velocity = wrap(target - state["theta"]) + self.momentum * state["velocity"]
        return state | {"theta": wrap(state["theta"] + velocity), "velocity": velocity}

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None])
