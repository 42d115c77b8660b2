"""The best use of an imperfect detector: a change of basis, and an answer for each reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qsd_flower.arrays import Array, dagger, keyed_rng
from qsd_flower.quantum.optimum import nearest_isometry

SHUFFLES = 6
SMALL = 16  # larger dimensions get fewer starts and steps
SETTLED = 1e-8


def joint_confusion(readout: Sequence[Array]) -> Array:
    """[i, j] is the chance of reading j for i, from one such matrix per subsystem from qubit 0."""
    return reduce(np.kron, readout[::-1])


@dataclass(frozen=True, eq=False)
class Reading:
    """For n problems: `unitaries` (n, d, d), then the detector, then `answers` (n, d)."""

    unitaries: Array
    answers: Array
    confusion: Array

    def chances(self, classes: int) -> Array:
        """Of each answer, for each basis state that reaches the detector: (n, d, classes)."""
        return self.confusion @ np.eye(classes)[self.answers]

    def povms(self, classes: int) -> Array:
        """What the whole does to a state, errors included: (n, classes, d, d)."""
        rows = self.unitaries[:, None]
        return dagger(rows) @ (self.chances(classes).swapaxes(1, 2)[..., None] * rows)


def best_reading(weighted: Array, povms: Array, confusion: Array) -> Reading:
    """For each of `weighted` (n, classes, d, d), from its best POVM's own basis in a few orders."""
    size, rng = len(confusion), keyed_rng(0, "detector")
    by_answer = np.arange(povms.shape[1])[:, None, None] * povms + povms @ weighted @ povms
    bases = dagger(np.linalg.eigh(by_answer.sum(axis=1))[1])
    orders = [np.arange(size), np.arange(size)[::-1]]
    orders += [rng.permutation(size) for _ in range(SHUFFLES if size <= SMALL else 0)]
    starts = np.concatenate([bases[:, order] for order in orders])
    tried, success = _improve(np.tile(weighted, (len(orders), 1, 1, 1)), starts, confusion)
    best = success.reshape(len(orders), -1).argmax(axis=0) * len(bases) + np.arange(len(bases))
    return Reading(tried.unitaries[best], tried.answers[best], confusion)


def _improve(weighted: Array, unitaries: Array, confusion: Array) -> tuple[Reading, Array]:
    """Choose the answers, the rows' order and the rows in turn. None lowers the success."""
    from scipy.optimize import linear_sum_assignment

    classes, before = weighted.shape[1], np.zeros(len(unitaries))
    for step in range(400 if len(confusion) <= SMALL else 60):
        pulled = unitaries[:, None] @ weighted  # (n, classes, d, d)
        joint = np.vecdot(unitaries[:, None], pulled).real  # of class and basis state
        read = joint @ confusion
        reading, success = Reading(unitaries, read.argmax(axis=1), confusion), read.max(1).sum(1)
        if step > 1 and (success - before).max() < SETTLED:
            break
        chances, before = reading.chances(classes), success
        if step % 10 == 0:
            order = np.array([linear_sum_assignment(-gain)[1] for gain in chances @ joint])
            unitaries = np.take_along_axis(unitaries, order[..., None], axis=1)
        else:  # the small last term holds a row still where the states have no weight
            moved = np.einsum("nok,nkoj->noj", chances, pulled)
            unitaries = nearest_isometry(moved + 1e-6 * unitaries)
    return reading, success
