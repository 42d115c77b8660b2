"""Scores what was learned, exactly, on the true states."""

import msgspec
import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.errors import QsdError
from qsd_flower.learning.batch import class_counts
from qsd_flower.learning.methods.method import Learned
from qsd_flower.learning.protocol import Protocol
from qsd_flower.quantum import bloch
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.simulation.dataset import Datasets
from qsd_flower.simulation.world import World, blocks_of_labs

ENTRIES_AT_ONCE = 1 << 17
AXES_KEPT = 200


class Scores(msgspec.Struct, tag_field="kind", tag="round"):
    """After a round in which `labs` took part. Arrays are (repeats,), averaged over learners."""

    round: int
    labs: list[int]
    shots: np.ndarray
    success_probability: np.ndarray
    angular_distance: np.ndarray | None = None
    theta: np.ndarray | None = None
    shot_noise_bound: float | None = None


class Trained(msgspec.Struct, tag_field="kind", tag="trained"):
    """The first learner's measurement in repeat 0, whatever its score, and a few learned `axes`.

    `unseen` is the share of repeats in which no lab held each class. `states` and `priors` are
    the learner's own estimates.
    """

    povm: np.ndarray
    success_probability: float
    angles: np.ndarray | None
    axes: np.ndarray | None
    unseen: np.ndarray
    states: np.ndarray | None
    priors: np.ndarray | None


class Evaluator:
    def __init__(self, protocol: Protocol, world: World) -> None:
        self.protocol, self.circuit = protocol, protocol.circuit
        self.truth = world.scored_ensemble(protocol.labels, protocol.samples_of_labs)
        self.weighted, self.helstrom = self.truth.weighted, bloch.helstrom_vector(self.truth)
        population, samples = world.population, protocol.samples_of_labs
        self.datasets = [
            Datasets(population, labs, samples[labs[0]], protocol.sync_every, protocol.repeats)
            for labs in blocks_of_labs(protocol, population)
        ]
        self.seen = np.zeros((protocol.classes, protocol.repeats), np.uint32)
        self.knows_data = True  # until a lab draws its own
        first, *others = world.preparation.sources
        # The bound is for perfect shots, all on the very states that are scored.
        self.has_bound = (
            self.helstrom is not None
            and bloch.lies_in_ry_plane(self.helstrom)
            and self.circuit.is_ry
            and not world.noiseless
            and all(source is first for source in others)
            and not first.flip_probabilities.any()
            and not (population.faults and population.faults.labs)
        )

    def score(self, round_: int, labs: Array, learned: Learned, shots: Array) -> Scores:
        self._check(learned)
        self._count_samples(round_, labs)
        learners = 1 if learned.angles is None else len(learned.angles)
        success, distance = np.zeros((2, learners * self.protocol.repeats))
        size = 2**self.circuit.qubits * self.truth.dimension**2
        for part in chunks(len(success), size, ENTRIES_AT_ONCE):
            povms = self._povms(learned, part)
            success[part] = success_probability(povms, self.weighted)
            if self.helstrom is not None:
                axes = bloch.bloch_vector(povms[:, 0])
                distance[part] = bloch.angular_distance(axes, self.helstrom)
        scores = Scores(round_, labs.tolist(), shots, success.reshape(learners, -1).mean(axis=0))
        if self.helstrom is not None:
            scores.angular_distance = distance.reshape(learners, -1).mean(axis=0)
            if self.has_bound and self.knows_data:
                by_class = self.seen * (shots / self.seen.sum(axis=0))
                bound = bloch.shot_noise_bound(self.truth, self.helstrom, by_class)
                scores.shot_noise_bound = float(bound.mean())
        if learned.angles is not None and learners == self.circuit.parameters == 1:
            scores.theta = learned.angles[0, :, 0].astype(float) % (2 * np.pi)
        return scores

    def describe(self, learned: Learned) -> Trained:
        povms = self._povms(learned, slice(min(AXES_KEPT, self.protocol.repeats)))
        return Trained(
            povm=povms[0].astype(complex),
            success_probability=float(success_probability(povms[0], self.weighted)),
            angles=None if learned.angles is None else learned.angles[0, 0].astype(float),
            axes=None if self.helstrom is None else bloch.bloch_vector(povms[:, 0]),
            unseen=(self.seen == 0).mean(axis=1) * self.knows_data,
            states=None if learned.states is None else learned.states[0],
            priors=None if learned.priors is None else learned.priors[0],
        )

    def _count_samples(self, round_: int, labs: Array) -> None:
        """Note the classes that were used. No lab tells them; they follow from the seed."""
        took_part = np.zeros(self.protocol.clients, bool)
        took_part[labs] = True
        for block in self.datasets:
            if (present := took_part[block.labs]).any():
                labels = block.labels(round_, slice(None) if present.all() else present)
                self.seen += class_counts(labels.reshape(-1, block.repeats), len(self.seen))

    def _check(self, learned: Learned) -> None:
        repeats, size = self.protocol.repeats, self.truth.dimension
        if learned.angles is not None:
            name, actual = "angles", learned.angles.shape
            learners = self.protocol.clients if actual[:1] == (self.protocol.clients,) else 1
            expected: tuple[int, ...] = (learners, repeats, self.circuit.parameters)
        else:
            name, actual = "povm", np.shape(learned.povm)  # type: ignore[arg-type]
            expected = (repeats, self.protocol.classes, size, size)
        if actual != expected:
            raise QsdError(f"Learned.{name} must have shape {expected}, got {actual}")

    def _povms(self, learned: Learned, part: slice) -> Array:
        """Of a `part` of learners × repeats."""
        if learned.angles is not None:
            angles = learned.angles.reshape(-1, self.circuit.parameters)[part]
            return self.circuit.povm(angles, self.protocol.classes, self.protocol.dimension)
        assert learned.povm is not None
        return learned.povm[part]
