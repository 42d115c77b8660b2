"""`method=fedadam`: Reddi et al., Adaptive Federated Optimization (2021)."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Positive
from qsd_flower.learning.methods.method import State, Task
from qsd_flower.learning.methods.moves import MoveAveraging

Decay = Annotated[float, Meta(ge=0, lt=1)]


class FedAdam(MoveAveraging):
    """Labs take SGD steps, and the server takes an Adam step along their mean move."""

    server_lr: Positive
    beta_1: Decay
    beta_2: Decay
    tau: Positive

    def start(self, task: Task, rng: np.random.Generator) -> State:
        zeros = {name: np.zeros(task.angles_shape) for name in ("mean", "square", "updates")}
        return super().start(task, rng) | zeros

    def server_rule(self, state: State, move: Array) -> State:
        """With the bias correction of Flower's `FedAdam`, whose first round counts as step 2."""
        updates = state["updates"] + 1
        mean = self.beta_1 * state["mean"] + (1 - self.beta_1) * move
        square = self.beta_2 * state["square"] + (1 - self.beta_2) * move**2
        correction = np.sqrt(1 - self.beta_2 ** (updates + 1)) / (1 - self.beta_1 ** (updates + 1))
        step = self.server_lr * correction * mean / (np.sqrt(square) + self.tau)
        return {"theta": state["theta"] + step, "mean": mean, "square": square, "updates": updates}
