"""`method=personal` for the `ry` circuit."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.losses import losses
from qsd_flower.learning.methods.method import Arrays, Learned, Replies, State, Task
from qsd_flower.learning.methods.personal_scheme import PersonalScheme
from qsd_flower.learning.methods.planar_tomography import SURE, measured_axis
from qsd_flower.quantum.bloch import ry_angle

LEAST_TILT = np.pi / 10  # with none, a lab that is turned looks like one that is noisier
WIDE_SPREAD = 0.02  # the variance between labs at which the tilt is halfway to 45°


class PlanarPersonal(PersonalScheme):
    """Two settings to either side of the direction across the common axis.

    They are at right angles while that axis is unsure, or where labs differ widely.
    """

    def paulis(self, task: Task) -> Array:
        return np.array([1, 3])

    def block(self) -> int:
        return 2

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return super().start(task, rng) | {
            "settings": np.tile(np.array([0, np.pi / 2], np.float32), (task.repeats, 1)),
            "precision": np.ones((task.repeats, task.classes, 2)),
        }

    def instruct(self, task: Task, state: State) -> Arrays:
        aim = {name: state[name][None] for name in ("settings", "precision")}
        return super().instruct(task, state) | aim

    def settings_and_outcomes(self, task: Task) -> tuple[int, int]:
        return 2, 2

    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        return batch.tally(task.circuit, received["settings"][0, ..., None], self.shots)

    def evidence(self, task: Task, counts: Array, received: Arrays) -> tuple[Array, Array]:
        settings, precision = received["settings"][0], received["precision"]
        zeros, ones = np.moveaxis(counts.astype(float), -1, 0)
        axes = measured_axis(settings.astype(float))
        information = axes.mT[:, None] * (precision * (zeros + ones))[..., None, :] @ axes[:, None]
        return information, (precision * (zeros - ones)) @ axes

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        new = super().aggregate(task, state, replies, priors)
        vectors, weights = self.by_class(task, new["mean"]), _weights(task, new["priors"])
        helstrom = np.einsum("rk,rki->ri", weights, vectors)
        theta = ry_angle(*helstrom.T)
        along = (weights[..., None] * measured_axis(theta)[:, None]).reshape(task.repeats, -1)
        variance = np.einsum("ri,rgij,rj->r", along, new["doubt"], along)
        spread = np.einsum("rgii->r", new["spread"]) / task.classes
        is_unsure = (helstrom**2).sum(axis=1) < SURE**2 * variance
        widening = np.where(is_unsure, 1, spread / (spread + WIDE_SPREAD))
        tilt = LEAST_TILT + widening * (np.pi / 4 - LEAST_TILT)
        settings = (theta + np.pi / 2 + np.array([tilt, -tilt])).T
        # A shot's variance is 1 − mean². Predicting it from earlier rounds keeps the fit unbiased.
        mean = (vectors @ measured_axis(settings).mT).clip(-1, 1)
        doubt = self.by_class(task, np.einsum("rgii->rgi", new["doubt"])).mean(-1, keepdims=True)
        precision = 1 / np.minimum(1 - mean**2 + np.sqrt(doubt), 1)
        return new | {"settings": settings.astype(np.float32), "precision": precision}

    def measurements(self, task: Task, vectors: Array, received: Arrays) -> Learned:
        vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1)
        x, z = np.einsum("rk,lrki->ilr", _weights(task, received["priors"][0]), vectors)
        return Learned(angles=ry_angle(x, z)[..., None])


def _weights(task: Task, priors: Array) -> Array:
    """Of the classes' Bloch vectors in the Helstrom vector."""
    return priors * (losses(task.objective, task.classes) @ [-1, 1])
