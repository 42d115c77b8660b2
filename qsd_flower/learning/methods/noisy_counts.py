"""How many shots a tally that carries noise holds."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.methods.method import Replies


def shots_by_setting(replies: Replies, shots: int) -> Array:
    """Estimates (repeats, classes, settings) from noisy counts. They may be negative.

    The shots of all classes together are known, and a class's are spread almost evenly.
    """
    counts = replies.total("counts")
    _, classes, settings, outcomes = counts.shape
    noisy = counts.sum(axis=3)
    mean = noisy.mean(axis=2, keepdims=True)
    known = shots * replies.samples.sum() / (classes * settings)
    even = mean - mean.mean(axis=1, keepdims=True) + known
    extra = shots % settings / settings  # the chance that a sample gives a setting one more shot
    spread = even.clip(0) * settings / shots * extra * (1 - extra)
    trust = spread / np.maximum(spread + outcomes * replies.noise_variance, 1e-300)
    return even + trust * (noisy - mean)
