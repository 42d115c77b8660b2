"""A lab's labels: few, and imbalanced in a way that differs from lab to lab."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsd_flower.arrays import Array, draw_categories, keyed_rng


@dataclass(frozen=True, eq=False)
class Dataset:
    """An independent dataset for each repeat. Round r has its own samples, used in no other."""

    priors: Array
    samples: int
    per_round: int
    sigma: float
    class_ratio: float | None
    repeats: int
    seed: int
    client: int

    def labels(self, round_: int) -> Array:
        """The classes of this round's samples: (steps, repeats)."""
        first = (round_ - 1) * self.per_round
        steps = steps_in_round(self.samples, self.per_round, round_)
        if self.class_ratio is not None:
            return self._exact_labels[first : first + steps]
        rng = keyed_rng(self.seed, "labels", self.client, round_)
        return draw_categories(self._cumulative_shares, rng, (steps, self.repeats))

    @cached_property
    def _cumulative_shares(self) -> Array:
        """softmax(log priors + z), z ~ N(0, σ²), accumulated: (classes - 1, repeats).

        Two classes share one z, which gives the paper's sigmoid(logit(prior) + z).
        """
        rng = keyed_rng(self.seed, "shares", self.client)
        bias = rng.normal(0, self.sigma, (len(self.priors), self.repeats))
        if len(self.priors) == 2:
            bias[1] = 0
        with np.errstate(divide="ignore"):
            logits = np.log(self.priors)[:, None] + bias
        cumulative = np.exp(logits - logits.max(axis=0)).cumsum(axis=0)
        return (cumulative[:-1] / cumulative[-1]).astype(np.float32)

    @cached_property
    def _exact_labels(self) -> Array:
        """Exactly `class_ratio` of the first class, in a random order: (samples, repeats)."""
        first_class = round((self.class_ratio or 0) * self.samples)
        ordered = (np.arange(self.samples) >= first_class).astype(np.uint8)
        rng = keyed_rng(self.seed, "order", self.client)
        return rng.permuted(np.tile(ordered[:, None], self.repeats), axis=0)


def steps_in_round(samples: int, per_round: int, round_: int) -> int:
    return max(0, min(per_round, samples - (round_ - 1) * per_round))


def class_counts(labels: Array, classes: int) -> Array:
    """(steps, repeats) → (classes, repeats)."""
    return np.array([(labels == label).sum(axis=0, dtype=np.uint32) for label in range(classes)])
