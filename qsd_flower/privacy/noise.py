"""Integer noise that labs share: any `shares` of their parts together give the guarantee."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.privacy.settings import Privacy


class Sensitivity(NamedTuple):
    """How far replacing one sample, with its label and all its shots, can move a reply."""

    l1: float
    l2: float


class Spent(NamedTuple):
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Noise:
    """One lab's part: a difference of two Pólya draws. `shares` of them are a discrete Laplace."""

    scale: float
    shares: int
    spent: Spent

    @property
    def variance(self) -> float:
        """Of one lab's part, in each entry."""
        ratio = math.exp(-1 / self.scale)
        return 2 * ratio / (1 - ratio) ** 2 / self.shares

    def simulate(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """From a seed, which protects nothing: for simulated data only."""
        gain, loss = rng.negative_binomial(
            1 / self.shares, -math.expm1(-1 / self.scale), (2, *shape)
        )
        return gain - loss

    def draw(self, shape: tuple[int, ...]) -> Array:
        """From the lab's own entropy."""
        return self.simulate(shape, np.random.default_rng())


def calibrate(privacy: Privacy, sensitivity: Sensitivity, shares: int) -> Noise:
    assert privacy.epsilon
    return Noise(sensitivity.l1 / privacy.epsilon, shares, Spent(privacy.epsilon, 0.0))
