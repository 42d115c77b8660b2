"""Turns a circuit's angles to the best of an objective itself, within its limit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.synthesis.dilation import restricted
from qsd_flower.quantum.synthesis.fitting import Objective, fit
from qsd_flower.quantum.synthesis.ladder import Ladders, product, turn
from qsd_flower.quantum.synthesis.merit import Judge

# From weights (m, classes, outcomes) to the slopes (m, n) of the chances' weighted sums.
Slopes = Callable[[Array], Array]
# From offsets of the angles (n,) to the chances (classes, outcomes), and their slopes on demand.
Model = Callable[[Array], tuple[Array, Slopes]]
NEARLY_NEVER = 1e-5  # stands in for a limit of 0, at which the error has no slope
STEP = 1e-7


class _Stuck(Exception):
    """It holds the point that was reached."""


def tune(model: Model, size: int, judge: Judge, answers: Array) -> Array:
    """The best offsets (size,) near 0 for these `answers`, by sequential quadratic programming.

    The last variable is the score, which each of its parts bounds from above.
    """
    from scipy.optimize import minimize

    limit = judge.limit
    most = (limit.most or NEARLY_NEVER) if limit else 1.0

    @lru_cache(1)
    def margins(key: bytes) -> tuple[Array, Callable[[], Array]]:
        """Their values, and a way to their slopes, which a line search does not need."""
        point = np.frombuffer(key)
        chances, slopes = model(point[:-1])
        confusion = judge.confusion(chances, answers)
        parts = judge.parts(confusion)
        values = parts - point[-1]
        if limit:  # the root of a small chance is an amplitude, which is nearly linear
            root = np.sqrt(max(float(limit.of(confusion)), 0) + most / 100)
            values = np.r_[values, np.sqrt(1.01 * most) - root]

        def rows() -> Array:
            nudges = STEP * np.eye(confusion.size).reshape(-1, *confusion.shape)
            weights = (judge.parts(confusion + nudges) - parts).T / STEP
            weights = weights.reshape(-1, *confusion.shape)
            if limit:
                weights = np.concatenate([weights, -limit.weights[None] / (2 * root)])
            is_part = np.arange(len(values)) < len(parts)
            return np.c_[slopes(weights[..., answers]), -1.0 * is_part]

        return values, rows

    start, last = np.zeros(size + 1), np.eye(size + 1)[-1]
    start[-1] = judge.parts(judge.confusion(model(start[:-1])[0], answers)).min()
    bounded = {
        "type": "ineq",
        "fun": lambda point: margins(point.tobytes())[0],
        "jac": lambda point: margins(point.tobytes())[1](),
    }
    steps = count(1)

    def give_up_if_stuck(reached: Array) -> None:
        """Where the limit is out of reach, every line search fails, at great length."""
        if margins.cache_info().misses > 20 + 2 * next(steps):
            raise _Stuck(reached)

    options = {"maxiter": 80 if size < 150 else 25, "ftol": 1e-10}
    try:
        point = minimize(
            lambda point: (-point[-1], -last),
            start,
            jac=True,
            method="SLSQP",
            constraints=bounded,
            options=options,
            callback=give_up_if_stuck,
        ).x
    except _Stuck as stuck:
        (point,) = stuck.args
    point = np.nan_to_num(point, posinf=0, neginf=0)
    for _ in range(6 if limit else 0):  # Newton's steps to just inside the limit
        values, rows = margins(point.tobytes())
        if values[-1] >= 0:
            break
        row = rows()[-1]
        point = point + (1e-9 - values[-1]) * row / (row @ row + 1e-9)
    return point[:-1]


def cautious_answers(judge: Judge, chances: Array, answers: Array) -> Iterator[Array]:
    """`answers`, and then with one more outcome each time changed to what the limit favours.

    The outcomes go in the order of what they give up for what they save.
    """
    yield answers
    if judge.limit is None:
        return
    risks, outcomes = chances.T @ judge.limit.weights, np.arange(len(answers))
    safest = judge.answers - 1 - risks[:, ::-1].argmin(axis=1)
    saved = risks[outcomes, answers] - risks[outcomes, safest]
    for outcome in np.argsort(-saved / (judge.priors @ chances).clip(1e-300)):
        if saved[outcome] > 0:
            answers = np.where(outcomes == outcome, safest, answers)
            yield answers


@dataclass(frozen=True, eq=False)
class LadderModel:
    """One `ladder` on `states` (classes, r, r) in `basis` (d, r), and a detector's `confusion`.

    Offsets (a, b) follow each turn with exp(−iaX) exp(−ibY).
    """

    ladder: Ladders
    basis: Array
    states: Array
    confusion: Array | None

    @classmethod
    def of(
        cls, ladder: Ladders, basis: Array, states: Array, confusion: Array | None
    ) -> "LadderModel":
        return cls(ladder, basis, restricted(states, basis), confusion)

    @property
    def size(self) -> int:
        return 2 * self.ladder.turns.shape[1]

    def at(self, offsets: Array) -> Ladders:
        cos, sin = np.cos(offsets.reshape(-1, 2).T), np.sin(offsets.reshape(-1, 2).T)
        vectors = np.stack([cos[0] * cos[1], sin[0] * cos[1], cos[0] * sin[1], sin[0] * sin[1]], 1)
        return Ladders(self.ladder.pairs, product(turn(vectors), self.ladder.turns))

    def __call__(self, offsets: Array) -> tuple[Array, Slopes]:
        ladder = self.at(offsets)
        prefixes = ladder.prefixes()[:, 0]
        kets = prefixes[..., : len(self.basis)] @ self.basis
        pulled = kets[-1] @ self.states
        read = np.eye(kets.shape[1]) if self.confusion is None else self.confusion

        def slopes(weights: Array) -> Array:
            stages = np.r_[np.zeros(ladder.qubits, int), np.arange(2 * ladder.rungs) // 2 + 1]
            index, bits = np.arange(kets.shape[1]), 1 << ladder.wires[0, :, None]
            flipped = kets[stages[:, None], index ^ bits]
            signs = np.where(index & bits, 1, -1)[..., None]
            angle = 2 * offsets[::2, None, None]
            tilted = signs * (np.cos(angle) * flipped + 1j * np.sin(angle) * kets[stages])
            suffixes = (prefixes[-1] @ dagger(prefixes))[stages, None]
            moves = (suffixes @ np.stack([-1j * flipped, tilted], 1)).reshape(self.size, -1)
            pulls = np.einsum("mko,kor->mor", weights @ read.T, pulled).reshape(len(weights), -1)
            return 2 * (pulls @ dagger(moves)).real

        return np.vecdot(kets[-1], pulled).real @ read, slopes

    def never_wrong(self, ladder: Ladders, weights: Array, answers: Array) -> Ladders:
        """The nearest ladder with Σ `weights` × confusion = 0, by Gauss–Newton on amplitudes."""
        risks = np.einsum("kj,kab->jab", weights, self.states)[None]
        shift = 1e-13 - np.linalg.eigvalsh(risks).min(initial=0)
        slack = risks + shift * np.eye(risks.shape[-1])
        problem = Objective(self.basis, -risks, slack, self.confusion)
        return fit(
            problem, ladder, steps=40, tolerance=1e-16, held=answers[None], damping=1e-3
        ).ladders
