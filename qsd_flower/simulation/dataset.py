"""What a dataset is: the rule by which a simulated lab's classes are drawn."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Component


@dataclass(frozen=True, eq=False)
class Lab:
    """Lab number `index`, with its own value of each setting. `priors` are (classes,)."""

    index: int
    priors: Array
    samples: int
    repeats: int
    sigma: float
    class_ratio: float | None
    dirichlet: float | None


class Dataset(Component):
    """`rng` belongs to the seed and the lab, and must be the only randomness."""

    @abstractmethod
    def shares(self, lab: Lab, rng: np.random.Generator) -> Array:
        """Each sample's class is drawn in proportion to these: (repeats, classes) or (classes,)."""

    def labels(self, lab: Lab, rng: np.random.Generator) -> Array | None:
        """In place of such draws, at every lab: the classes in order, (samples, repeats)."""
        return None


class Imbalanced(Dataset):
    """Shares that differ from lab to lab by `sigma` or `dirichlet`, or an exact `class_ratio`."""

    def shares(self, lab: Lab, rng: np.random.Generator) -> Array:
        if lab.dirichlet is None:
            return logit_normal(lab.priors, lab.sigma, lab.repeats, rng)
        shares, occurs = np.zeros((lab.repeats, len(lab.priors))), lab.priors > 0
        concentration = lab.dirichlet * len(lab.priors) * lab.priors[occurs]
        shares[:, occurs] = rng.dirichlet(concentration, lab.repeats)
        return shares

    def labels(self, lab: Lab, rng: np.random.Generator) -> Array | None:
        if lab.class_ratio is None:
            return None
        ordered = (np.arange(lab.samples) >= round(lab.class_ratio * lab.samples)).astype(np.uint8)
        return rng.permuted(np.tile(ordered[:, None], lab.repeats), axis=0)


IMBALANCED = Imbalanced(name="imbalanced")


def logit_normal(priors: Array, sigma: float, repeats: int, rng: np.random.Generator) -> Array:
    """softmax(log priors + z) up to a factor, with z ~ N(0, σ²): (repeats, classes).

    Two classes share one z, which gives the paper's sigmoid(logit(prior) + z).
    """
    bias = rng.normal(0, sigma, (len(priors), repeats))
    if len(priors) == 2:
        bias[1] = 0
    with np.errstate(divide="ignore"):
        logits = np.log(priors)[:, None] + bias
    return np.exp(logits - logits.max(axis=0)).T
