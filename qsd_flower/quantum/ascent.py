"""Limited-memory BFGS for many small problems at once, which SciPy would solve one by one."""

from collections import deque
from collections.abc import Callable

import numpy as np

from qsd_flower.arrays import Array

MEMORY = 12
ENOUGH_GAIN = 1e-4  # Armijo's constant
LONGEST_STEP = 2.0

# (points (m, size), which m of the problems) → (values (m,), gradients (m, size))
Function = Callable[[Array, Array], tuple[Array, Array]]


def ascend(
    function: Function, starts: Array, *, tolerance: float, max_steps: int = 400
) -> tuple[Array, Array]:
    """A local maximum from each of `starts` (n, size): the points, and their values (n,).

    A problem is done when no entry of its gradient exceeds `tolerance`. Each step costs one
    evaluation: where it gains too little, it is tried again at a quarter of the length.
    """
    points = starts.astype(float)
    going = np.arange(len(points))
    values, gradient = function(points, going)
    scale, shrink = np.ones((2, len(points), 1))
    pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=MEMORY)
    for _ in range(max_steps):
        still = (np.abs(gradient).max(axis=1) > tolerance) & (shrink[:, 0] > 1e-6)
        if not still.any():
            break
        if not still.all():
            going, gradient, scale, shrink = (x[still] for x in (going, gradient, scale, shrink))
            pairs = deque([(s[still], y[still], r[still]) for s, y, r in pairs], MEMORY)
        step = _direction(gradient, scale, pairs)
        step *= shrink / np.maximum(np.sqrt(_dot(step, step)) / LONGEST_STEP, 1)
        tried, new_gradient = function(points[going] + step, going)
        taken = tried[:, None] >= values[going, None] + ENOUGH_GAIN * _dot(gradient, step)
        change = gradient - new_gradient
        curvature = _dot(step, change)
        curved = taken & (curvature > 1e-14)
        pairs.append((step, change, curved / np.where(curved, curvature, 1)))
        # Where the function bends upwards, longer steps are safe.
        scale = np.where(curved, curvature / (_dot(change, change) + 1e-300), scale * (1 + taken))
        points[going] += taken * step
        values[going] = np.where(taken[:, 0], tried, values[going])
        gradient, shrink = np.where(taken, new_gradient, gradient), np.where(taken, 1, shrink / 4)
    return points, values


def _direction(gradient: Array, scale: Array, pairs: deque[tuple[Array, Array, Array]]) -> Array:
    """Nocedal's two loops."""
    direction, weights = gradient.copy(), []
    for step, change, inverse in reversed(pairs):
        weights.append(inverse * _dot(step, direction))
        direction -= weights[-1] * change
    direction *= scale
    for step, change, inverse in pairs:
        direction += (weights.pop() - inverse * _dot(change, direction)) * step
    return direction


def _dot(left: Array, right: Array) -> Array:
    return np.vecdot(left, right)[:, None]
