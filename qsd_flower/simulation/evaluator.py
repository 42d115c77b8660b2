"""Scores what was learned. Only this and the devices know the true states."""

from typing import Any

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.federation.job import Job
from qsd_flower.learning.methods.method import Learned
from qsd_flower.quantum import bloch
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.simulation.dataset import class_counts

ENTRIES_AT_ONCE = 1 << 17
AXES_KEPT = 200


class Evaluator:
    def __init__(self, job: Job) -> None:
        self.job, self.circuit, self.truth = job, job.task.circuit, job.scored_ensemble
        self.helstrom = bloch.helstrom_vector(self.truth)
        self.datasets = [job.dataset(client) for client in range(job.clients)]
        self.seen = np.zeros((job.classes, job.repeats), np.uint32)
        self.knows_data = True  # until a lab sets its own
        self.has_bound = (
            self.helstrom is not None
            and bloch.lies_in_ry_plane(self.helstrom)
            and self.circuit.is_ry
            and job.score_on == "noisy"
        )

    def count_samples(self, round_: int, clients: list[int]) -> None:
        """Note the classes that were used. No lab tells them; they follow from the seed."""
        for client in clients:
            self.seen += class_counts(self.datasets[client].labels(round_), self.job.classes)

    def score(self, learned: Learned, shots: Array) -> dict[str, Any]:
        """Arrays of shape (repeats,), averaged over the learners; and the mean bound."""
        learners = 1 if learned.angles is None else len(learned.angles)
        success, distance = np.zeros((2, self.job.repeats))
        size = 2**self.circuit.qubits * self.truth.dimension**2
        for learner in range(learners):
            for part in chunks(self.job.repeats, size, ENTRIES_AT_ONCE):
                povms = self._povms(learned, learner, part)
                success[part] += success_probability(povms, self.truth.weighted)
                if self.helstrom is not None:
                    axes = bloch.bloch_vector(povms[:, 0])
                    distance[part] += bloch.angular_distance(axes, self.helstrom)
        scores: dict[str, Any] = {"success_probability": success / learners}
        if self.helstrom is not None:
            scores["angular_distance"] = distance / learners
            if self.has_bound and self.knows_data:
                by_class = self.seen * (shots / self.seen.sum(axis=0))
                bound = bloch.shot_noise_bound(self.truth, self.helstrom, by_class)
                scores["shot_noise_bound"] = float(bound.mean())
        if learned.angles is not None and learners == self.circuit.parameters == 1:
            scores["theta"] = learned.angles[0, :, 0].astype(float) % (2 * np.pi)
        return scores

    def describe(self, learned: Learned) -> dict[str, Any]:
        """The first learner's measurement in repeat 0, whatever its score.

        Also a few learned axes, and the share of repeats in which no lab held each class.
        """
        povms = self._povms(learned, 0, slice(AXES_KEPT))
        return {
            "povm": povms[0].astype(complex),
            "success_probability": float(success_probability(povms[0], self.truth.weighted)),
            "angles": None if learned.angles is None else learned.angles[0, 0].astype(float),
            "axes": None if self.helstrom is None else bloch.bloch_vector(povms[:, 0]),
            "unseen": (self.seen == 0).mean(axis=1) * self.knows_data,
        }

    def _povms(self, learned: Learned, learner: int, repeats: slice) -> Array:
        if learned.angles is not None:
            return self.circuit.povm(learned.angles[learner, repeats], self.job.classes)
        assert learned.povm is not None
        return learned.povm[repeats]
