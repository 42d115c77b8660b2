"""Local training of angles, which the gradient methods share."""

from collections.abc import Iterator

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Positive, choose
from qsd_flower.errors import InputError
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.gradients import GRADIENTS, Sample
from qsd_flower.learning.losses import is_min_error, losses
from qsd_flower.learning.methods.method import Arrays, Format, Method, Shots, Task
from qsd_flower.learning.optimizers import MOMENTS, OPTIMIZERS
from qsd_flower.quantum.objectives.linear import Linear

AUTO = "auto"  # a job replaces it by the gradient that suits its problem


class Descent(Method):
    lr: Positive
    gradient: str
    shots: Shots

    def __post_init__(self) -> None:
        choose({AUTO: None, **GRADIENTS}, self.gradient, "method.gradient")

    def check(self, task: Task) -> None:
        if not isinstance(task.objective, Linear):
            raise InputError(
                f"method={self.name} descends a mean over single shots, which "
                f"objective={task.objective.name} is not; use method=tomography"
            )

    def most_shots(self, task: Task) -> int:
        return self.shots * GRADIENTS[self.gradient].most_circuits(task.circuit.parameters)

    def most_requests(self, steps: int) -> int:
        return steps * GRADIENTS[self.gradient].stages

    def gradients(self, task: Task, batch: Batch, theta: Array) -> Iterator[Array]:
        """One estimate a sample, at `theta` (labs, repeats, parameters) as it is by then."""
        table = None if is_min_error(task.objective) else losses(task.objective, task.classes)
        for labels in batch.labels:
            sample = Sample(batch, task.circuit, labels.ravel(), self.shots, losses=table)
            flat = GRADIENTS[self.gradient].estimate(sample, theta.reshape(labels.size, -1))
            yield flat.reshape(theta.shape)


class OptimizerDescent(Descent):
    """One optimizer step a sample. A lab that is handed its optimizer's state goes on from it."""

    optimizer: str

    def __post_init__(self) -> None:
        super().__post_init__()
        choose(OPTIMIZERS, self.optimizer, "method.optimizer")

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        theta = at_each_lab(received["theta"], batch)
        own = fresh_optimizer(task, batch.labs) | received
        moments, steps = own["moments"].swapaxes(0, 1), own["steps"].astype(np.float32)
        for step, gradient in enumerate(self.gradients(task, batch, theta), 1):
            theta -= self.lr * OPTIMIZERS[self.optimizer](
                gradient, moments, steps[:, None, None] + step
            )
        reply = {"theta": theta, "moments": own["moments"], "steps": own["steps"] + batch.steps}
        return {name: reply[name] for name in received}


def at_each_lab(theta: Array, batch: Batch) -> Array:
    """A copy of the angles (1 or labs, repeats, parameters) that each lab can change."""
    own = np.empty((batch.labs, *theta.shape[1:]), np.float32)
    own[:] = theta
    return own


def fresh_optimizer(task: Task, labs: int) -> Arrays:
    formats = optimizer_format(task).items()
    return {name: np.zeros((labs, *shape), dtype) for name, (shape, dtype) in formats}


def optimizer_format(task: Task) -> Format:
    return {"moments": ((MOMENTS, *task.angles_shape), np.float32), "steps": ((), np.int64)}


def random_angles(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.random(shape, dtype=np.float32) * (2 * np.pi)
