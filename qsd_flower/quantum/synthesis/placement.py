"""Where the CZs go, on a fixed number of qubits: random starts, growth, pruning and moves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.synthesis.dilation import Dilation
from qsd_flower.quantum.synthesis.fitting import Objective, fit, step_work
from qsd_flower.quantum.synthesis.ladder import Ladders, joined, turn

HEAT = 7  # steps of a race, after which the worse half drops out
MOST_TRIES = 24
# What may stand in for a CZ: each qubit gets a multiple of a quarter turn about Z.
_QUARTERS = np.array([[0, 0], [0, 2], [2, 0], [2, 2], [1, 1], [3, 3]]) * np.pi / 4
STAND_INS = turn(np.stack([np.cos(_QUARTERS), *[0 * _QUARTERS] * 2, np.sin(_QUARTERS)], axis=-1))


@dataclass(eq=False)
class Placer:
    """Keeps the `best` ladder and its success for each number of CZs on `edges` (m, 2).

    `ceiling` is the best measurement on these qubits. A race ends as soon as `goal` is met, and
    takes about `effort` of work.
    """

    objective: Objective
    qubits: int
    edges: Array
    ceiling: Dilation
    goal: float
    effort: float
    rng: np.random.Generator
    best: dict[int, tuple[float, Ladders]] = field(default_factory=dict)
    work: float = 0.0

    def success(self, rungs: int) -> float:
        return self.best[rungs][0] if rungs in self.best else -np.inf

    def grow(self, rungs: int) -> None:
        """Race random starts against the best shorter ladder, lengthened."""
        tries = self._tries(rungs)
        shorter = [count for count in self.best if count < rungs]
        longer = [
            self._lengthened(self.best[max(shorter)][1], rungs)
            for _ in range(tries // 2 if shorter else 0)
        ]
        self._race(joined([self._fresh(rungs, tries - len(longer)), *longer]))

    def prune(self, rungs: int) -> None:
        """From the best ladder with one CZ more, drop one of those that matter least."""
        self._race(self._shortened(self.best[rungs + 1][1], self._tries(rungs)))

    def move(self, rungs: int) -> None:
        """Take a CZ out of the best ladder, and put one in anywhere."""
        starts = self._shortened(self.best[rungs][1], self._tries(rungs))
        moved = [self._inserted(starts[index : index + 1]) for index in range(len(starts))]
        self._race(joined(moved))

    def polish(self, rungs: int, tolerance: float) -> None:
        self._keep(*self._fit(self.best[rungs][1], steps=60, tolerance=tolerance, damping=1e-3))

    def _tries(self, rungs: int) -> int:
        each = step_work(self.qubits, rungs, self.objective.basis.shape[1], MOST_TRIES) / MOST_TRIES
        return int(np.clip(self.effort / (3 * HEAT * each), 2, MOST_TRIES))

    def _race(self, ladders: Ladders) -> None:
        damping = 0.1
        while True:
            last = len(ladders) == 1
            ladders, success = self._fit(
                ladders,
                steps=2 * HEAT if last else HEAT,
                tolerance=2e-3 * float(np.clip(self.ceiling.success - self.goal, 1e-10, 1e-2)),
                goal=self.goal,
                damping=damping,
            )
            if last or success.max() >= self.goal:
                return self._keep(ladders, success)
            ladders = ladders[np.argsort(-success, kind="stable")[: len(ladders) // 2]]
            damping = 0.01

    def _fit(self, ladders: Ladders, **options: Any) -> tuple[Ladders, Array]:
        result = fit(self.objective, ladders, **options)
        self.work += result.work + step_work(self.qubits, 0, 1, len(ladders))
        return result.ladders, result.success

    def _keep(self, ladders: Ladders, success: Array) -> None:
        top = int(success.argmax())
        if success[top] > self.success(ladders.rungs):
            self.best[ladders.rungs] = float(success[top]), ladders[top : top + 1]

    def _fresh(self, rungs: int, count: int) -> Ladders:
        """Random ladders, first fitted with the ceiling's answers, so that no class is left out."""
        pairs = np.zeros((count, rungs, 2), int)
        for row in pairs:
            for rung in range(rungs):
                row[rung] = self._next_pair(row[:rung])
        turns = turn(self.rng.normal(size=(count, self.qubits + 2 * rungs, 4)))
        size, answers = 2**self.qubits, self.ceiling.answers
        held = np.tile(answers[np.arange(size) * len(answers) // size], (count, 1))
        held[1::2] = self.rng.permuted(held[1::2], axis=1)
        return self._fit(Ladders(pairs, turns), steps=HEAT, tolerance=1e-5, held=held)[0]

    def _next_pair(self, before: Array) -> Array:
        """A random edge, most likely one that has rested long."""
        same = (before[:, None] == self.edges).all(axis=2)  # (rungs, edges)
        last = (same * np.arange(1, len(before) + 1)[:, None]).max(axis=0, initial=0)
        rested = np.minimum(len(before) + 1 - last, len(self.edges)) ** 2
        return self.edges[np.argmax(rested / self.rng.exponential(size=len(rested)))]

    def _lengthened(self, ladder: Ladders, rungs: int) -> Ladders:
        """A CZ just before the measurement changes nothing, so the success is nearly kept."""
        while ladder.rungs < rungs:
            nudges = turn(self.rng.normal([1, 0, 0, 0], [0, 0.1, 0.1, 3], size=(2, 4)))
            ladder = ladder.with_rung(ladder.rungs, self._next_pair(ladder.pairs[0]), nudges)
        return ladder

    def _inserted(self, ladder: Ladders) -> Ladders:
        """The least harmful of a few random insertions."""
        options = [
            ladder.with_rung(
                int(self.rng.integers(ladder.rungs + 1)),
                self.edges[self.rng.integers(len(self.edges))],
                STAND_INS[self.rng.integers(len(STAND_INS))],
            )
            for _ in range(3)
        ]
        return options[int(self._scores(joined(options)).argmax())]

    def _shortened(self, ladder: Ladders, count: int) -> Ladders:
        """Up to `count` ladders with one CZ fewer; a mild loss makes one likely."""
        places = self.rng.permutation(ladder.rungs)[: 3 * count]
        options = joined([ladder.without_rung(place, STAND_INS) for place in places])
        scores = self._scores(options).reshape(len(places), -1)
        order = np.argsort(np.argsort(-scores, axis=1), axis=1) - scores  # each place's best first
        return options[np.argsort(order, axis=None)[:count]]

    def _scores(self, ladders: Ladders) -> Array:
        self.work += step_work(self.qubits, ladders.rungs, 0, len(ladders)) / 2
        return self.objective.score(ladders)[0]
