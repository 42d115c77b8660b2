"""A point on the ROC curve of two states, from Helstrom measurements alone."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.constrained import traces
from qsd_flower.quantum.objectives.objective import Optimum
from qsd_flower.quantum.small import eigensystem, product

MAX_STEPS = 60


def best_detection(states: Array, most: Array, gap: float, *, tilt: float = 0) -> Optimum:
    """The highest detection y of the second state, with false alarms x + `tilt` y ≤ `most`.

    Two measurements on either side of that line are mixed to reach it. The slope λ of their chord
    gives the next one, which maximises y − λx, and with that maximum comes the bound.
    """
    batch, _, size, _ = states.shape
    index, line = np.arange(batch), np.array([1.0, tilt])
    ends = np.zeros((batch, 2, size, size), complex)
    ends[:, 1] = np.eye(size)
    points = traces(ends[:, :, None], states[:, None])
    bound, price = np.full(batch, np.inf), np.zeros(batch)
    for step in range(MAX_STEPS + 1):
        chord = points[:, 1] - points[:, 0]
        room = most - points[:, 0] @ line
        share = (room / (chord @ line).clip(1e-300)).clip(0, 1) * (chord[:, 1] > 0)
        value = points[:, 0, 1] + share * chord[:, 1]
        if (bound - value <= gap).all() or step == MAX_STEPS:
            break
        slope = chord[:, 1].clip(0) / chord[:, 0].clip(1e-17)
        values, vectors = eigensystem(states[:, 1] - slope[:, None, None] * states[:, 0])
        effect = product(vectors * (values > 0)[:, None], dagger(vectors))
        point = traces(effect[:, None], states)
        side = (point @ line > most).astype(int)
        moving = index[bound - value > gap]
        ends[moving, side[moving]], points[moving, side[moving]] = effect[moving], point[moving]
        own = (values.clip(0).sum(axis=-1) + slope * most) / (1 + slope * tilt)
        bound, price = np.minimum(own, bound), np.where(own < bound, slope, price)
    effect = ends[:, 0] + share[:, None, None] * (ends[:, 1] - ends[:, 0])
    rewards = np.zeros((batch, 2, 2))
    rewards[:, 1, 1] = 1 / (1 + price * tilt)
    # The worst label's success is a mean of both successes; a limit charges for false alarms.
    rewards[:, 0, 0 if tilt else 1] = price * rewards[:, 1, 1] * (1 if tilt else -1)
    effects = np.stack([np.eye(size) - effect, effect], axis=1)
    return Optimum(effects, value, np.maximum(bound, value), rewards)
