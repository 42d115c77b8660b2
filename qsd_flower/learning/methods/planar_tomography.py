"""`method=tomography` for the `ry` circuit, where the settings can adapt."""

from typing import NamedTuple

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.losses import losses
from qsd_flower.learning.methods.counting import Counting
from qsd_flower.learning.methods.method import (
    Arrays,
    Learned,
    Replies,
    State,
    Task,
    target_priors,
)
from qsd_flower.learning.methods.noisy_counts import shots_by_setting
from qsd_flower.quantum.bloch import ry_angle

PRIOR_PRECISION = 1.0  # of a Bloch component; it keeps an unseen class maximally mixed
NEWTON_STEPS = 3
SURE = 2.0  # standard errors by which the axis must point one way rather than the other


class Shooting(NamedTuple):
    """A round's `shots` and their `precision`: (repeats, classes, settings).

    `outer` (repeats, settings, 4) is each axis times itself, and `priors` are those to aim at.
    """

    outer: Array
    shots: Array
    precision: Array
    priors: Array


class PlanarTomography(Counting):
    """Least squares for each class's Bloch vector (x, z), from two settings a round.

    Only shots across the Helstrom axis refine its angle, so both settings lie across it once its
    direction is sure. Until then they are 45° to either side.
    """

    def start(self, task: Task, rng: np.random.Generator) -> State:
        shape = (task.repeats, task.classes)
        return {
            "settings": np.tile(np.array([0, np.pi / 2], np.float32), (task.repeats, 1)),
            "information": np.tile(PRIOR_PRECISION * np.eye(2), (*shape, 1, 1)),
            "signal": np.zeros((*shape, 2)),
            "vectors": np.zeros((*shape, 2)),
            "seen": np.zeros(shape),
        }

    def instruct(self, task: Task, state: State) -> Arrays:
        return {"settings": state["settings"][None]}

    def settings_and_outcomes(self, task: Task) -> tuple[int, int]:
        return 2, 2

    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        settings = received["settings"][0, ..., None]
        return batch.tally(task.circuit, settings, self.shots, private=task.is_private)

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        counts, kept = self.pooled(task, state, replies)
        zeros, ones = np.moveaxis(counts, -1, 0)  # (repeats, classes, settings)
        axes = measured_axis(state["settings"].astype(float))  # (repeats, settings, 2)
        outer = (axes[..., None] * axes[..., None, :]).reshape(-1, 2, 4)
        # A shot's variance is 1 − mean². Predicting it from earlier rounds keeps the fit unbiased.
        mean = state["vectors"] @ axes.swapaxes(1, 2)
        doubt = inverse(state["information"]).reshape(-1, 2, 4) @ outer.swapaxes(1, 2)
        precision = 1 / np.minimum(1 - mean**2 + np.sqrt(doubt), 1)
        shots = shots_by_setting(replies, self.shots) if task.is_private else zeros + ones
        if task.is_private:  # zeros − ones has the variance of its shots, and of two noisy totals
            variance = shots.clip(0) / precision + 2 * replies.noise_variance
            precision = shots.clip(0) / variance.clip(1e-300)
        added = (precision * shots) @ outer
        information = state["information"] + added.reshape(-1, 2, 2, 2)
        signal = state["signal"] + (precision * (zeros - ones)) @ axes
        plain = shots.sum(axis=-1) if task.is_private else replies.total("counts").sum(axis=(2, 3))
        seen = state["seen"] + plain

        vectors = _fit_in_disc(information, signal)
        fit = {"information": information, "signal": signal, "vectors": vectors, "seen": seen}
        target = target_priors(priors, seen.clip(1) if task.is_private else seen)
        shooting = Shooting(outer, shots, precision, target)
        return kept | fit | self._decide(task, state | fit, shooting, replies)

    def _decide(self, task: Task, state: State, shooting: Shooting, replies: Replies) -> State:
        """The measurement for the fitted vectors, and the next round's settings."""
        vectors, covariance = state["vectors"], inverse(state["information"])
        weights = shooting.priors * (losses(task.objective, task.classes) @ [-1, 1])
        helstrom = np.einsum("rk,rki->ri", weights, vectors)
        theta = ry_angle(*helstrom.T)

        along = measured_axis(theta)
        variance = np.einsum("rk,rkij,ri,rj->r", weights**2, covariance, along, along)
        tilt = np.pi / 4 * ((helstrom**2).sum(axis=1) < SURE**2 * variance)
        settings = (theta + np.pi / 2 + np.array([tilt, -tilt])).T.astype(np.float32)
        return {"settings": settings, "theta": theta}

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["theta"][None, :, None])


def measured_axis(theta: Array) -> Array:
    """The (x, z) that RY(θ) measures: (...) → (..., 2)."""
    return np.stack([-np.sin(theta), np.cos(theta)], axis=-1)


def inverse(matrices: Array) -> Array:
    """Of symmetric (..., 2, 2) matrices."""
    determinant = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2
    return matrices[..., ::-1, ::-1] * [[1, -1], [-1, 1]] / determinant[..., None, None]


def _fit_in_disc(information: Array, signal: Array) -> Array:
    """The least-squares vector (J + μ)⁻¹ s, with the least μ ≥ 0 at which it is a state."""
    shift = np.zeros(signal.shape[:-1])
    for _ in range(NEWTON_STEPS):
        solver = inverse(information + shift[..., None, None] * np.eye(2))
        vector = _times(solver, signal)
        square = _dot(vector, vector)
        slope = np.maximum(_dot(vector, _times(solver, vector)), 1e-300)
        shift += (np.sqrt(square) - 1).clip(0) * square / slope
    return vector / np.sqrt(np.maximum(square, 1))[..., None]


def _dot(left: Array, right: Array) -> Array:
    return left[..., 0] * right[..., 0] + left[..., 1] * right[..., 1]


def _times(matrices: Array, vectors: Array) -> Array:
    return _dot(matrices, vectors[..., None, :])
