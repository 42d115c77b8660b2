"""Local training of angles, which the gradient methods share."""

from collections.abc import Callable, Iterator

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Positive, choose
from qsd_flower.errors import InputError
from qsd_flower.learning.aggregation import where_present
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.gradients import GRADIENTS, Sample
from qsd_flower.learning.losses import losses
from qsd_flower.learning.methods.method import (
    Arrays,
    Format,
    Method,
    Replies,
    Shots,
    State,
    Task,
    blank_arrays,
)
from qsd_flower.learning.optimizers import MOMENTS, OPTIMIZERS
from qsd_flower.quantum.objectives.linear import Linear, is_min_error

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


class LocalDescent(Descent):
    """A lab takes one step a sample, by its `local_rule`."""

    def local_rule(self, gradient: Array, theta: Array, own: Arrays, step: int) -> Array:
        """The d in θ ← θ − lr d at a round's `step` 1, 2, …: (labs, repeats, parameters).

        `own` is what the lab received and remembers; its "theta" is where the round began.
        """
        return gradient

    def descend(self, task: Task, batch: Batch, own: Arrays) -> Array:
        """The angles after a round's steps. They are not wrapped, so they show the whole move."""
        theta = at_each_lab(own["theta"], batch)
        for step, gradient in enumerate(self.gradients(task, batch, theta), 1):
            theta -= self.lr * self.local_rule(gradient, theta, own, step)
        return theta


class OptimizerDescent(LocalDescent):
    """One optimizer step a sample. A lab that is handed its optimizer's state goes on from it."""

    optimizer: str

    def __post_init__(self) -> None:
        super().__post_init__()
        choose(OPTIMIZERS, self.optimizer, "method.optimizer")

    def local_rule(self, gradient: Array, theta: Array, own: Arrays, step: int) -> Array:
        steps = own["steps"].astype(np.float32).reshape(len(theta), -1, 1) + step
        return OPTIMIZERS[self.optimizer](gradient, own["moments"].swapaxes(0, 1), steps)

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        own = fresh_optimizer(task, batch.labs) | received
        theta = self.descend(task, batch, own)
        reply = {"theta": theta, "moments": own["moments"], "steps": own["steps"] + batch.steps}
        return {name: reply[name] for name in received}


def at_each_lab(theta: Array, batch: Batch) -> Array:
    """A copy of the angles (1 or labs, repeats, parameters) that each lab can change."""
    own = np.empty((batch.labs, *theta.shape[1:]), np.float32)
    own[:] = theta
    return own


def where_heard(is_heard: Array, changes: State, state: State) -> State:
    """The `changes` (repeats, ...) to `state`, in only those repeats in which a lab replied."""
    if is_heard.all():
        return changes
    return {name: np.where(is_heard, new.T, state[name].T).T for name, new in changes.items()}


def fresh_optimizer(task: Task, labs: int) -> Arrays:
    return blank_arrays(optimizer_format(task), labs)


def optimizer_format(task: Task) -> Format:
    steps = (task.repeats,) if task.has_dropout else ()
    return {"moments": ((MOMENTS, *task.angles_shape), np.float32), "steps": (steps, np.int64)}


def of_present(replies: Replies, before: Callable[[str], Array]) -> Arrays:
    """Each lab's angles and optimizer; where it was absent, as they were `before`."""
    if (present := replies.present) is None:
        return replies.arrays
    return {
        name: where_present(present, array, before(name), 2 if name == "moments" else 1)
        for name, array in replies.arrays.items()
    }


def random_angles(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.random(shape, dtype=np.float32) * (2 * np.pi)
