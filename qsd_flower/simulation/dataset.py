"""The labs' labels: few, and imbalanced in a way that differs from lab to lab."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsd_flower.arrays import Array, draw_categories, keyed_rng
from qsd_flower.learning.protocol import steps_in_round
from qsd_flower.simulation.world import Population
from qsd_flower.streams import Streams


@dataclass(frozen=True, eq=False)
class Datasets:
    """An independent dataset of `samples` for each of `labs` in each repeat."""

    population: Population
    labs: Array
    samples: int
    per_round: int
    repeats: int

    def labels(self, round_: int, present: Array | slice = slice(None)) -> Array:
        """The classes of this round's samples at the labs `present`: (steps, labs, repeats)."""
        steps = int(steps_in_round(self.samples, self.per_round, round_))
        labs, first = self.labs[present], (round_ - 1) * self.per_round
        if not steps:
            return np.zeros((0, len(labs), self.repeats), np.uint8)
        if self.population.class_ratio is not None:
            return self._exact_labels[first : first + steps, present]
        streams = Streams(self.population.seed, "labels", round_, labs, self.repeats)
        shares = self._cumulative_shares[:, present].reshape(-1, len(labs) * self.repeats)
        parts = [draw_categories(shares, uniform) for uniform in streams.in_parts(steps)]
        return np.concatenate(parts).reshape(steps, len(labs), self.repeats)

    @cached_property
    def _cumulative_shares(self) -> Array:
        """softmax(log priors + z), z ~ N(0, σ²), accumulated: (classes - 1, labs, repeats).

        Two classes share one z, which gives the paper's sigmoid(logit(prior) + z).
        """
        priors, sigma = np.array(self.population.priors), self.population.sigma
        shape = (len(priors), self.repeats)
        bias = np.stack([rng.normal(0, sigma, shape) for rng in self._rngs("shares")], axis=1)
        if len(priors) == 2:
            bias[1] = 0
        with np.errstate(divide="ignore"):
            logits = np.log(priors)[:, None, None] + bias
        cumulative = np.exp(logits - logits.max(axis=0)).cumsum(axis=0)
        return (cumulative[:-1] / cumulative[-1]).astype(np.float32)

    @cached_property
    def _exact_labels(self) -> Array:
        """Exactly `class_ratio` of the first class, in a random order: (samples, labs, repeats)."""
        first_class = round((self.population.class_ratio or 0) * self.samples)
        ordered = (np.arange(self.samples) >= first_class).astype(np.uint8)
        tiled = np.tile(ordered[:, None], self.repeats)
        return np.stack([rng.permuted(tiled, axis=0) for rng in self._rngs("order")], axis=1)

    def _rngs(self, purpose: str) -> list[np.random.Generator]:
        return [keyed_rng(self.population.seed, purpose, lab) for lab in self.labs.tolist()]
