"""Fits ladders to the success, by Levenberg and Marquardt's method.

Let v_o be row o of the circuit's isometry, and a(o) its answer. For any Y ≥ σ_k,
Tr Y − success = Σ_o v_o (Y − σ_a(o)) v_o† is a sum of squares. With the Y that proves the optimum,
it vanishes there, so Gauss–Newton steps converge in tens where gradients need many hundreds.
"""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.synthesis.dilation import restricted, span_of
from qsd_flower.quantum.synthesis.ladder import Ladders, product, turn

FIRST_DAMPING = 0.1  # relative to the mean curvature
LEAST_DAMPING = 1e-5  # the curvature is in single precision


@dataclass(frozen=True, eq=False)
class Objective:
    """m problems in one `basis` (d, r): σ_k are `states`, and Y − σ_k `slack`, (m, classes, r, r).

    One problem serves all the ladders of a batch; several have a ladder each.
    """

    basis: Array
    states: Array
    slack: Array
    confusion: Array | None

    @classmethod
    def of(cls, weighted: Array, povms: Array, confusion: Array | None) -> "Objective":
        """From states and their nearly optimal POVMs, both (m, classes, d, d)."""
        basis = span_of(weighted)
        states = restricted(weighted, basis)
        dual = restricted((weighted @ povms).sum(axis=1, keepdims=True), basis)
        slack = (dual + dagger(dual)) / 2 - states
        shift = 1e-10 - np.linalg.eigvalsh(slack).min(axis=(1, 2)).clip(max=0)
        slack += shift[:, None, None, None] * np.eye(basis.shape[1])
        return cls(basis, states, slack, confusion)

    def __getitem__(self, which: Array | slice) -> "Objective":
        if len(self.states) == 1:
            return self
        return Objective(self.basis, self.states[which], self.slack[which], self.confusion)

    def isometries(self, unitaries: Array) -> Array:
        """(..., N, N) → (..., N, r)."""
        size, rank = self.basis.shape
        flat = unitaries.reshape(-1, unitaries.shape[-1])[:, :size]
        return (flat @ self.basis.astype(flat.dtype)).reshape(*unitaries.shape[:-1], rank)

    def read(self, rows: Array, answers: Array | None = None) -> tuple[Array, Array]:
        """The success (n,) of `rows` (n, N, r), and `answers` (n, N): the best, unless given."""
        joint = np.vecdot(rows[:, None], rows[:, None] @ self.states).real  # (n, classes, N)
        if self.confusion is not None:
            joint = joint @ self.confusion
        if answers is None:
            return joint.max(axis=1).sum(axis=1), joint.argmax(axis=1)
        return np.take_along_axis(joint, answers[:, None], axis=1).sum(axis=(1, 2)), answers

    def score(self, ladders: Ladders) -> tuple[Array, Array]:
        return self.read(self.isometries(ladders.prefixes()[-1]))

    def roots(self, answers: Array) -> Array:
        """R (n, N, r, r), with R R† the slack that each basis state meets."""
        slack = self.slack[np.arange(len(self.slack))[:, None], answers]
        if self.confusion is not None:
            slack = (self.confusion @ slack.reshape(*answers.shape, -1)).reshape(slack.shape)
        return np.linalg.cholesky(slack)


@dataclass(frozen=True, eq=False)
class Fit:
    """`ladders`, their `success` (n,), and the `work` that they took, as in `step_work`."""

    ladders: Ladders
    success: Array
    work: float


def step_work(qubits: int, rungs: int, rank: int, count: int = 1) -> float:
    """A step's cost for `count` ladders, in about seconds of one core; no clock is read."""
    size, angles = 2**qubits, 2 * qubits + 4 * rungs
    entries = angles * size * rank
    each = 12 + 0.9 * angles + 0.006 * entries + 3e-5 * angles * entries + 2e-5 * angles**3
    return 1e-6 * (220 + 3 * rungs + count * (each + 6e-4 * (rungs + 1) * size**3))


def fit(
    objective: Objective,
    ladders: Ladders,
    *,
    steps: int,
    tolerance: float,
    goal: float = np.inf,
    held: Array | None = None,
    damping: float = FIRST_DAMPING,
) -> Fit:
    """Raise each ladder's success until a step gains under `tolerance`, or one reaches `goal`.

    The answers are the best at every step, unless they are `held` (n, N).
    """
    turns, going, work = ladders.turns.copy(), np.arange(len(ladders)), 0.0
    prefixes = ladders.prefixes()
    success, answers = objective.read(objective.isometries(prefixes[-1]), held)
    dampings = np.full(len(ladders), damping)
    for _ in range(steps):
        if not len(going) or success.max() >= goal:
            break
        now, problems = Ladders(ladders.pairs[going], turns[going]), objective[going]
        work += step_work(now.qubits, now.rungs, objective.basis.shape[1], len(going))
        step, promised = _step(problems, now, prefixes, answers[going], dampings[going])
        vectors = np.zeros((*now.turns.shape[:2], 4))
        vectors[..., 0], vectors[..., 1:3] = 1, step.reshape(len(going), -1, 2)
        tried = Ladders(now.pairs, product(turn(vectors), now.turns))
        moved = tried.prefixes()
        reached, chosen = problems.read(
            problems.isometries(moved[-1]), None if held is None else held[going]
        )
        gain = reached - success[going]
        better = gain > 0
        ratio = (gain / (promised + 1e-300)).clip(-0.3, 1)
        factor = np.maximum(1 / 4, 1 - (2 * ratio - 1) ** 3)  # Nielsen's rule
        dampings[going] = np.maximum(dampings[going] * factor, LEAST_DAMPING)
        taken = going[better]
        turns[taken], success[taken] = tried.turns[better], reached[better]
        answers[taken] = chosen[better]
        moved[:, ~better] = prefixes[:, ~better]
        still = np.maximum(gain, promised) > tolerance
        going, prefixes = going[still], moved if still.all() else moved[:, still]
    return Fit(Ladders(ladders.pairs, turns), success, work)


def _step(
    objective: Objective, ladders: Ladders, prefixes: Array, answers: Array, damping: Array
) -> tuple[Array, Array]:
    """The damped Gauss–Newton step (n, angles), and the gain (n,) that it promises."""
    roots, count = objective.roots(answers), len(ladders)
    residual = objective.isometries(prefixes[-1])[:, :, None] @ roots  # (n, N, 1, r)
    moves = _derivatives(objective, ladders, prefixes.astype(np.complex64))
    _, size, angles, rank = moves.shape
    jacobian = np.empty((count, angles, size, rank), np.complex64)
    np.matmul(moves, roots.astype(np.complex64), out=jacobian.swapaxes(1, 2))
    real = jacobian.reshape(count, angles, -1).view(np.float32)
    slope = real @ residual.astype(np.complex64).reshape(count, -1).view(np.float32)[..., None]
    curvature = real @ real.swapaxes(1, 2)
    diagonal = curvature.reshape(count, -1)[:, :: angles + 1]
    added = damping * diagonal.mean(axis=1) + 1e-12
    diagonal += added[:, None]
    step = -np.linalg.solve(curvature, slope)[..., 0].astype(float)
    return step, np.vecdot(step, added[:, None] * step - slope[..., 0])


def _derivatives(objective: Objective, ladders: Ladders, prefixes: Array) -> Array:
    """Of the isometry, as −iX or −iY acts after each turn: (n, N, angles, r).

    No Z is needed: it commutes through the next CZ, and at last into the measurement.
    """
    count, qubits, size = len(ladders), ladders.qubits, 2**ladders.qubits
    stages = np.concatenate([np.zeros(qubits, int), np.arange(2 * ladders.rungs) // 2 + 1])
    kets = objective.isometries(prefixes)  # (rungs + 1, n, N, r)
    rank, index, bits = kets.shape[-1], np.arange(size), 1 << ladders.wires[..., None]
    starts = (stages * count + np.arange(count)[:, None]) * size
    flipped = kets.reshape(-1, rank).take(starts[..., None] + (index ^ bits), axis=0)
    both = np.empty((count, len(stages), size, 2, rank), kets.dtype)
    np.multiply(flipped, -1j, out=both[..., 0, :])
    signs = np.where(index & bits, np.complex64(1), np.complex64(-1))
    np.multiply(flipped, signs[..., None], out=both[..., 1, :])
    suffixes = (prefixes[-1] @ dagger(prefixes)).swapaxes(0, 1)[:, stages]
    result = np.empty((count, size, len(stages), 2 * rank), kets.dtype)
    np.matmul(suffixes, both.reshape(count, -1, size, 2 * rank), out=result.swapaxes(1, 2))
    return result.reshape(count, size, -1, rank)
