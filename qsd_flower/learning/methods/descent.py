"""Local training of angles, which the gradient methods share."""

from collections.abc import Iterator

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Positive, choose
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.gradients import GRADIENTS, Sample
from qsd_flower.learning.methods.method import Method, Shots, Task


class Descent(Method):
    lr: Positive
    gradient: str
    shots: Shots

    def __post_init__(self) -> None:
        choose(GRADIENTS, self.gradient, "method.gradient")

    def gradients(self, task: Task, batch: Batch, theta: Array) -> Iterator[Array]:
        """One estimate for each sample, at `theta` as the caller has changed it by then."""
        for labels in batch.labels:
            yield GRADIENTS[self.gradient](Sample(batch, task.circuit, labels, self.shots), theta)


def random_angles(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.random(shape, dtype=np.float32) * (2 * np.pi)
