"""Integer noise that labs share: any `shares` of their parts together give the guarantee."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.privacy import samplers
from qsd_flower.privacy.settings import Privacy

MARGIN = 1 + 1e-12  # on a scale, so that rounding never leaves it too small
NARROWEST = 0.5  # the least scale for which the bound on a sum of discrete Gaussians holds
WIDE = 30  # a scale from which a discrete Gaussian is simulated by rounding a continuous one


class Sensitivity(NamedTuple):
    """How far replacing one sample, with its label and all its shots, can move a reply."""

    l1: float
    l2: float


def tally_sensitivity(shots: int, settings: int) -> Sensitivity:
    """At worst, a sample's shots in each setting all leave one cell and all enter another."""
    each, extra = divmod(shots, settings)
    squares = extra * (each + 1) ** 2 + (settings - extra) * each**2
    return Sensitivity(2 * shots, math.sqrt(2 * squares))


class Spent(NamedTuple):
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Noise(ABC):
    """One lab's part."""

    scale: float
    shares: int
    spent: Spent

    @property
    @abstractmethod
    def variance(self) -> float:
        """Of one lab's part, in each entry."""

    @abstractmethod
    def simulate(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """From a seed, which protects nothing: for simulated data only."""

    def draw(self, shape: tuple[int, ...]) -> Array:
        """Exactly, from the lab's own entropy."""
        return np.array(self._exact(math.prod(shape)), np.int64).reshape(shape)

    @abstractmethod
    def _exact(self, count: int) -> list[int]: ...


class Laplace(Noise):
    """A difference of two Pólya draws. `shares` of them are a discrete Laplace of `scale`."""

    @property
    def variance(self) -> float:
        return 2 * math.exp(-1 / self.scale) / math.expm1(-1 / self.scale) ** 2 / self.shares

    def simulate(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        gain, loss = rng.negative_binomial(
            1 / self.shares, -math.expm1(-1 / self.scale), (2, *shape)
        )
        return gain - loss

    def _exact(self, count: int) -> list[int]:
        if self.shares == 1:
            return samplers.discrete_laplace(self.scale, count)
        gains, losses = (samplers.polya(self.scale, self.shares, count) for _ in range(2))
        return [gain - loss for gain, loss in zip(gains, losses, strict=True)]


class Gaussian(Noise):
    """A discrete Gaussian of `scale`."""

    @property
    def variance(self) -> float:
        if self.scale >= WIDE:
            return self.scale**2
        values, chances = self._distribution()
        return float(chances @ values**2)

    def simulate(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self.scale >= WIDE:
            return np.rint(rng.normal(0, self.scale, shape)).astype(np.int64)
        values, chances = self._distribution()
        return rng.choice(values, shape, p=chances)

    def _exact(self, count: int) -> list[int]:
        return samplers.discrete_gaussian(self.scale, count)

    def _distribution(self) -> tuple[Array, Array]:
        reach = math.ceil(10 * self.scale)
        values = np.arange(-reach, reach + 1, dtype=np.int64)
        weights = np.exp(-0.5 * (values / self.scale) ** 2)
        return values, weights / weights.sum()


def calibrate(privacy: Privacy, sensitivity: Sensitivity, shares: int) -> Noise:
    """The noise of least variance. The Laplace spends no δ, and is the only one if δ is 0."""
    assert privacy.epsilon
    pure = laplace(privacy.epsilon, sensitivity, shares)
    if not privacy.delta:
        return pure
    other = gaussian(Spent(privacy.epsilon, privacy.delta), sensitivity, shares)
    return other if other.variance < pure.variance else pure


def laplace(epsilon: float, sensitivity: Sensitivity, shares: int) -> Noise:
    return Laplace(MARGIN * sensitivity.l1 / epsilon, shares, Spent(epsilon, 0.0))


@lru_cache(256)
def gaussian(budget: Spent, sensitivity: Sensitivity, shares: int) -> Noise:
    """The narrowest within `budget`, found by bisection."""
    rho = _concentrated_budget(budget)
    if rho <= 0:
        return Gaussian(math.inf, shares, budget)
    low = high = NARROWEST
    while _concentrated_loss(high, sensitivity, shares) > rho:
        low, high = high, 2 * high
    while high > MARGIN * low:
        middle = (low + high) / 2
        is_enough = _concentrated_loss(middle, sensitivity, shares) <= rho
        low, high = (low, middle) if is_enough else (middle, high)
    return Gaussian(MARGIN * high, shares, budget)


def _concentrated_loss(scale: float, sensitivity: Sensitivity, shares: int) -> float:
    """The ρ of zCDP for a sum of discrete Gaussians (Kairouz, Liu and Steinke, 2021).

    Only the entries that move count towards the dimension, and they are at most `l1`.
    """
    k = np.arange(1, shares)
    tau = 10 * float(np.exp(-2 * np.pi**2 * scale**2 * k / (k + 1)).sum())
    return (sensitivity.l2 / (math.sqrt(shares) * scale) + tau * math.sqrt(sensitivity.l1)) ** 2 / 2


def _concentrated_budget(budget: Spent) -> float:
    """A ρ whose zCDP implies `budget` (Canonne, Kamath and Steinke, 2020). Any order α is valid."""
    alpha = 1 + np.geomspace(1e-3, 1e7, 2000)
    cost = np.log1p(-1 / alpha) - (math.log(budget.delta) + np.log(alpha)) / (alpha - 1)
    return float(((budget.epsilon - cost) / alpha).max())
