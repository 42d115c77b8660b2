"""Single-shot estimates of the gradient of the error probability."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.learning.batch import ANGLES_AT_ONCE, Batch
from qsd_flower.quantum.circuit import Circuit


@dataclass(slots=True)
class Sample:
    """One sample in each repeat, or in the listed `repeats`: `labels` is (n,)."""

    batch: Batch
    circuit: Circuit
    labels: Array
    shots: int
    repeats: Array | None = None

    def error(self, angles: Array) -> Array:
        """The share of wrong answers at each of `angles` (m, n, parameters) → (m, n)."""
        wrong = np.zeros(angles.shape[:2], np.float32)
        for part in chunks(self.shots, angles.size, ANGLES_AT_ONCE):
            copies = part.stop - part.start
            copied = angles if copies == 1 else np.tile(angles, (copies, 1, 1))
            outcomes = self.batch.measure(self.circuit, self.labels, copied, self.repeats)
            mistakes = self.circuit.answer_of_outcome.take(outcomes) != self.labels
            wrong += mistakes if copies == 1 else mistakes.reshape(copies, *wrong.shape).sum(axis=0)
        return wrong / self.shots


def two_shot(sample: Sample, theta: Array) -> Array:
    """g_i = (e(θ + π/2 at i) − e(θ − π/2 at i)) / 2, for θ of shape (n, parameters)."""
    parameters = theta.shape[1]
    gradient = np.empty_like(theta)
    shifts = np.eye(parameters, dtype=theta.dtype)[:, None] * (np.pi / 2)
    for part in chunks(parameters, 2 * theta.size, ANGLES_AT_ONCE):
        errors = sample.error(theta + np.concatenate([shifts[part], -shifts[part]]))
        half = len(errors) // 2
        gradient[:, part] = (errors[:half] - errors[half:]).T / 2
    return gradient


def gated(sample: Sample, theta: Array) -> Array:
    """e(θ) times `two_shot`, whose shots are spent only where e(θ) is not 0."""
    error = sample.error(theta[None])[0]
    wrong = np.flatnonzero(error > 0)
    gradient = np.zeros_like(theta)
    if len(wrong):
        mistaken = replace(sample, labels=sample.labels[wrong], repeats=wrong)
        gradient[wrong] = error[wrong, None] * two_shot(mistaken, theta.take(wrong, axis=0))
    return gradient


def spsa(sample: Sample, theta: Array) -> Array:
    """g = δ (e(θ + cδ) − e(θ − cδ)) / (2 sin c), with random signs δ: two circuits in all.

    c = π / (2√parameters) keeps the shift as long as `two_shot`'s, which it equals for one angle.
    """
    size = np.pi / 2 / theta.shape[1] ** 0.5
    signs = (2 * sample.batch.rng.integers(2, size=theta.shape) - 1).astype(theta.dtype)
    ahead, behind = sample.error(np.stack([theta + size * signs, theta - size * signs]))
    return signs * ((ahead - behind) / (2 * float(np.sin(size))))[:, None]


GRADIENTS: dict[str, Callable[[Sample, Array], Array]] = {
    "gated": gated,
    "two_shot": two_shot,
    "spsa": spsa,
}
