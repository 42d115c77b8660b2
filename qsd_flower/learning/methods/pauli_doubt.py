"""How far states that were estimated in the Pauli bases may be from the true ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.learning.margin import ONE_SIDED_Z95
from qsd_flower.learning.methods.noisy_states import undepolarised
from qsd_flower.quantum.designs import pauli_bases

REPLICAS = 3


@dataclass(frozen=True, eq=False)
class PauliDoubt:
    """`states` (repeats, classes, d, d) came from `shots` (repeats, classes, bases).

    Each count had added `noise` of that variance.
    """

    qubits: int
    states: Array
    shots: Array
    noise: float

    def margin(self, operators: Array) -> Array:
        """By the variance of the linear inversion, in which each shot counts for a `worth`."""
        shots, size = self.shots[..., None], 2**self.qubits
        inverted = undepolarised(self._padded(operators).reshape(-1, size, size), self.qubits)
        worth = self._by_outcome(inverted) / 3**self.qubits
        # As in Agresti and Coull's interval, an outcome that was never seen may yet come.
        chances = (shots * self._chances + ONE_SIDED_Z95**2 / size) / (shots + ONE_SIDED_Z95**2)
        squares = (worth - (chances * worth).sum(axis=-1, keepdims=True)) ** 2
        variance = squares * (chances + self.noise / (shots + 1)) / (shots + 1)
        return ONE_SIDED_Z95 * np.sqrt(variance.sum(axis=(1, 2, 3)))

    def other_counts(self) -> Array:
        """A few that `states` could have given: (replicas, repeats, classes, bases, outcomes).

        Each count is a quantile at a fixed level, so no repeat's depend on another's shots.
        """
        rng, chances = keyed_rng(0, "replicas"), self._chances
        levels = rng.random((REPLICAS, *chances.shape))
        shares = chances / chances[..., ::-1].cumsum(axis=-1)[..., ::-1].clip(1e-300)
        counts, left = np.zeros(levels.shape, int), self.shots.round().astype(int)
        for outcome in range(chances.shape[-1]):
            drawn = _binomial_quantile(levels[..., outcome], left, shares[..., outcome])
            counts[..., outcome], left = drawn, left - drawn
        return counts + rng.normal(0, self.noise**0.5, counts.shape)

    @cached_property
    def _chances(self) -> Array:
        return self._by_outcome(self._padded(self.states)).clip(0)

    def _by_outcome(self, operators: Array) -> Array:
        return pauli_bases(self.qubits).probabilities(operators).reshape(*self.shots.shape, -1)

    def _padded(self, operators: Array) -> Array:
        spare = 2**self.qubits - operators.shape[-1]
        return np.pad(operators, [(0, 0), (0, 0), (0, spare), (0, spare)])


def _binomial_quantile(level: Array, trials: Array, chance: Array) -> Array:
    """By bisection, since `scipy.stats` takes long to import."""
    from scipy.special import bdtr

    low, high = np.zeros(level.shape, int), np.broadcast_to(trials, level.shape)
    while (low < high).any():
        middle = (low + high) // 2
        is_enough = (middle == high) | (bdtr(middle, trials, chance) > level)
        low, high = np.where(is_enough, low, middle + 1), np.where(is_enough, middle, high)
    return low
