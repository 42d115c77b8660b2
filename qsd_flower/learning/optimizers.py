"""Local optimizers. Each turns a gradient (labs, repeats, parameters) into a step of that shape."""

from collections.abc import Callable

import numpy as np

from qsd_flower.arrays import Array

MOMENTS = 2


def adam(gradient: Array, moments: Array, step: Array) -> Array:
    """Kingma and Ba's update at each lab's `step` 1, 2, …; it advances `moments` (2, ...)."""
    mean, square = moments
    mean += 0.1 * (gradient - mean)
    square += 0.001 * (gradient * gradient - square)
    return mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)


def sgd(gradient: Array, moments: Array, step: Array) -> Array:
    return gradient


OPTIMIZERS: dict[str, Callable[[Array, Array, Array], Array]] = {"adam": adam, "sgd": sgd}
