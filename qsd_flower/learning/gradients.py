"""Single-shot estimates of the gradient of the error probability.

Here labs and repeats are one axis of length n. A place's shots come in the same order however
the work is cut up, so that a seed gives the same numbers in any block of labs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.learning.batch import ANGLES_AT_ONCE, Batch
from qsd_flower.quantum.circuit import Circuit


@dataclass(slots=True)
class Sample:
    """One sample in each place, or in those `among` them: `labels` is (n,).

    With `losses` (classes, answers), they take the place of 1 for wrong and 0 for right.
    """

    batch: Batch
    circuit: Circuit
    labels: Array
    shots: int
    among: Array | None = None
    losses: Array | None = None

    def error(self, angles: Array) -> Array:
        """The share of wrong answers at each of `angles` (m, n, parameters) → (m, n)."""
        if self.shots == 1:
            return self._mistakes(angles).astype(np.float32)
        wrong = np.zeros(angles.shape[:2], np.float32)
        for part in chunks(len(angles) * self.shots, angles[0].size, ANGLES_AT_ONCE):
            rows = np.arange(part.start, part.stop) // self.shots
            present, firsts = np.unique(rows, return_index=True)
            mistakes = self._mistakes(angles[rows])
            wrong[present] += np.add.reduceat(mistakes, firsts, dtype=np.float32)
        return wrong / self.shots

    def _mistakes(self, angles: Array) -> Array:
        outcomes = self.batch.measure(self.circuit, self.labels, angles, self.among)
        answers = self.circuit.answer(outcomes)
        return answers != self.labels if self.losses is None else self.losses[self.labels, answers]


def two_shot(sample: Sample, theta: Array) -> Array:
    """g_i = (e(θ + π/2 at i) − e(θ − π/2 at i)) / 2, for θ of shape (n, parameters)."""
    gradient, shifts = np.empty_like(theta), _shifts(theta.shape[1])
    for part in chunks(len(shifts), 2 * theta.size, ANGLES_AT_ONCE):
        errors = sample.error((theta + shifts[part]).reshape(-1, *theta.shape))
        gradient[:, part] = (errors[::2] - errors[1::2]).T / 2
    return gradient


def gated(sample: Sample, theta: Array) -> Array:
    """e(θ) times `two_shot`, whose shots are spent only where e(θ) is not 0."""
    error = sample.error(theta[None])[0]
    wrong = (error > 0).nonzero()[0]
    gradient = np.zeros(theta.shape, theta.dtype)
    if len(wrong):
        mistaken = Sample(
            sample.batch, sample.circuit, sample.labels[wrong], sample.shots, wrong, sample.losses
        )
        gradient[wrong] = error[wrong, None] * two_shot(mistaken, theta.take(wrong, axis=0))
    return gradient


def spsa(sample: Sample, theta: Array) -> Array:
    """g = δ (e(θ + cδ) − e(θ − cδ)) / (2 sin c), with random signs δ: two circuits in all.

    c = π / (2√parameters) keeps the shift as long as `two_shot`'s, which it equals for one angle.
    """
    size = np.pi / 2 / theta.shape[1] ** 0.5
    signs = np.copysign(1, sample.batch.random(theta.shape[1]).reshape(theta.shape) - 0.5)
    ahead, behind = sample.error(np.stack([theta + size * signs, theta - size * signs]))
    return signs * ((ahead - behind) / (2 * float(np.sin(size))))[:, None]


@cache
def _shifts(parameters: int) -> Array:
    """±π/2 at each parameter: (parameters, 2, 1, parameters)."""
    both = np.array([np.pi / 2, -np.pi / 2], np.float32)[:, None, None]
    return np.eye(parameters, dtype=np.float32)[:, None, None] * both


class Gradient(NamedTuple):
    estimate: Callable[[Sample, Array], Array]
    most_circuits: Callable[[int], int]  # for a number of parameters
    stages: int = 1  # each waits for the outcomes of the one before


GRADIENTS = {
    "gated": Gradient(gated, lambda parameters: 1 + 2 * parameters, stages=2),
    "two_shot": Gradient(two_shot, lambda parameters: 2 * parameters),
    "spsa": Gradient(spsa, lambda _parameters: 2),
}
