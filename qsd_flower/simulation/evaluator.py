"""Scores what was learned, exactly, as far as the true states are known."""

from collections import defaultdict

import msgspec
import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.errors import QsdError
from qsd_flower.learning.batch import class_counts
from qsd_flower.learning.losses import is_min_error
from qsd_flower.learning.methods.method import Learned
from qsd_flower.learning.protocol import Protocol
from qsd_flower.quantum import bloch
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.objectives.minimax import Minimax
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.simulation.dataset import Datasets
from qsd_flower.simulation.figures import figures_of
from qsd_flower.simulation.readout import by_outcome, circuit_for
from qsd_flower.simulation.world import World, blocks_of_labs

ENTRIES_AT_ONCE = 1 << 17
AXES_KEPT = 200


class Scores(msgspec.Struct, tag_field="kind", tag="round"):
    """After a round in which `labs` took part. Arrays are (repeats,), averaged over learners.

    `figures` are those of an objective other than the least error.
    """

    round: int
    labs: list[int]
    shots: np.ndarray
    success_probability: np.ndarray | None
    angular_distance: np.ndarray | None = None
    theta: np.ndarray | None = None
    shot_noise_bound: float | None = None
    figures: dict[str, np.ndarray] = {}


class Measured(msgspec.Struct):
    """Each repeat's `success` on fresh shots, and the interval that shot noise gives their mean.

    `counts` (classes, outcomes) are those of the exported circuit. An objective's `figures` have
    `intervals` of the same kind.
    """

    success: np.ndarray
    ci95: tuple[float, float]
    counts: np.ndarray | None = None
    figures: dict[str, np.ndarray] = {}
    intervals: dict[str, tuple[float, float]] = {}


class Trained(msgspec.Struct, tag_field="kind", tag="trained"):
    """The first learner's measurement in repeat 0, whatever its score, and a few learned `axes`.

    `unseen` is the share of repeats in which no lab held each class. `states` and `priors` are
    the learner's own estimates. Success is exact, or else `measured` on `test_shots` a repeat, of
    which `short_labs` gave less than their share. A POVM that was scored as a `circuit` has it.
    """

    povm: np.ndarray
    success_probability: float | None
    angles: np.ndarray | None
    axes: np.ndarray | None
    unseen: np.ndarray
    states: np.ndarray | None
    priors: np.ndarray | None
    knows_states: bool = True
    circuit: Circuit | None = None
    searched: bool = False
    measured: Measured | None = None
    test_shots: int = 0
    short_labs: int = 0
    personal: list[dict[str, np.ndarray]] = []  # each lab's `angles`, or `povm` and `states`


def helstrom_target(objective: Objective, truth: Ensemble | None) -> Array | None:
    """The Helstrom vector of the declared priors, where the distance from it says something."""
    has_axis = is_min_error(objective) or isinstance(objective, Minimax)
    return bloch.helstrom_vector(truth) if truth and has_axis else None


class Evaluator:
    def __init__(self, protocol: Protocol, world: World) -> None:
        self.protocol, self.circuit = protocol, protocol.circuit
        self.truth = world.scored_ensemble(protocol.labels, protocol.samples_of_labs)
        self.objective = protocol.task.objective
        self.helstrom = helstrom_target(self.objective, self.truth)
        self.readout = world.readout(protocol.dimension, protocol.samples_of_labs)
        self.is_declared, self.is_exact = world.declared, self.truth is not None
        population, samples = world.population, protocol.samples_of_labs
        self.datasets = [
            Datasets(population, labs, samples[labs[0]], protocol.sync_every, protocol.repeats)
            for labs in blocks_of_labs(protocol, population)
        ]
        self.seen = np.zeros((protocol.classes, protocol.repeats), np.uint32)
        self.knows_data = True  # until a lab draws its own
        # The bound is for perfect shots, all on the very states that are scored.
        self.has_bound = (
            self.helstrom is not None
            and bloch.lies_in_ry_plane(self.helstrom)
            and self.circuit.is_ry
            and is_min_error(self.objective)
            and not protocol.task.is_private
            and not world.noiseless
            and world.preparation is not None
            and len(set(world.preparation.sources)) == 1
            and self.readout is None
            and not (population.faults and population.faults.labs)
        )

    def note_devices(self, *, are_exact: bool, are_told_states: bool) -> None:
        """Give up the scores that do not hold for the labs' devices."""
        self.is_exact &= are_exact
        if not (are_told_states or self.is_declared):
            self.truth = self.helstrom = None

    def score(self, round_: int, labs: Array, learned: Learned, shots: Array) -> Scores:
        self._check(learned)
        self._count_samples(round_, labs)
        learners = learned.learners
        success, distance = np.zeros((2, learners * self.protocol.repeats))
        figures: dict[str, list[Array]] = defaultdict(list)
        size = 2**self.circuit.qubits * self.protocol.dimension**2
        for part in chunks(len(success), size, ENTRIES_AT_ONCE) if self.truth else ():
            povms = self._povms(learned, part)
            if self.is_exact and is_min_error(self.objective):
                success[part] = self._success(learned, part, povms)
            elif self.is_exact and self.truth:
                confusion, priors = self._confusion(learned, part, povms), self.truth.priors
                success[part] = success_of(confusion, priors)
                for name, figure in figures_of(self.objective, confusion, priors).items():
                    figures[name].append(figure)
            if self.helstrom is not None:
                axes = bloch.bloch_vector(povms[:, 0])
                distance[part] = bloch.angular_distance(axes, self.helstrom)
        exact = success.reshape(learners, -1).mean(axis=0) if self.is_exact else None
        scores = Scores(round_, labs.tolist(), shots, exact)
        for name, parts in figures.items():
            scores.figures[name] = np.concatenate(parts).reshape(learners, -1).mean(axis=0)
        if self.truth and self.helstrom is not None:
            scores.angular_distance = distance.reshape(learners, -1).mean(axis=0)
            if self.has_bound and self.is_exact and self.knows_data:
                by_class = self.seen * (shots / self.seen.sum(axis=0))
                bound = bloch.shot_noise_bound(self.truth, self.helstrom, by_class)
                scores.shot_noise_bound = float(bound.mean())
        if learned.angles is not None and learners == self.circuit.parameters == 1:
            scores.theta = learned.angles[0, :, 0].astype(float) % (2 * np.pi)
        elif self.circuit.is_ry and not is_min_error(self.objective) and learners == 1:
            x, _, z = bloch.bloch_vector(self._povms(learned, slice(None))[:, 0]).T
            scores.theta = None if self.objective.has_inconclusive else bloch.ry_angle(x, z)
        return scores

    def describe(self, learned: Learned) -> Trained:
        learned = learned.of(0)
        povms = self._povms(learned, slice(min(AXES_KEPT, self.protocol.repeats)))
        exact = float(self._success(learned, slice(1), povms[:1])[0]) if self.is_exact else None
        is_misread = self.is_exact and self.readout and learned.angles is None
        return Trained(
            povm=povms[0].astype(complex),
            success_probability=exact,
            angles=None if learned.angles is None else learned.angles[0, 0].astype(float),
            axes=None if self.helstrom is None else bloch.bloch_vector(povms[:, 0]),
            unseen=(self.seen == 0).mean(axis=1) * self.knows_data,
            states=None if learned.states is None else learned.states[0],
            priors=None if learned.priors is None else learned.priors[0],
            knows_states=self.truth is not None,
            circuit=circuit_for(povms[0]) if is_misread else None,
        )

    def _success(self, learned: Learned, part: slice, povms: Array) -> Array:
        """Readout error acts on a circuit's outcomes, so it is not a matter of the POVM alone."""
        assert self.truth
        if not is_min_error(self.objective):
            return success_of(self._confusion(learned, part, povms), self.truth.priors)
        if self.readout is None:
            return success_probability(povms, self.truth.weighted)
        if learned.angles is None:
            return np.array([self.readout.povm_success(povm) for povm in povms])
        angles = learned.angles.reshape(-1, self.circuit.parameters)[part]
        rewards = self.readout.rewards(self.circuit.answers)
        effects = by_outcome(self.circuit).povm(angles, *rewards.shape[:2])
        return success_probability(effects, rewards)

    def _confusion(self, learned: Learned, part: slice, povms: Array) -> Array:
        assert self.truth
        if self.readout is None:
            return confusion_of(povms, self.truth.states)
        if learned.angles is None:
            return np.array([self.readout.povm_confusion(povm) for povm in povms])
        angles, answers = learned.angles.reshape(-1, self.circuit.parameters), self.circuit.answers
        effects = by_outcome(self.circuit).povm(angles[part], len(answers), self.truth.dimension)
        return self.readout.confusion(effects, answers, povms.shape[1])

    def _count_samples(self, round_: int, labs: Array) -> None:
        """Note the classes that were used. No lab tells them; they follow from the seed."""
        took_part = np.zeros(self.protocol.clients, bool)
        took_part[labs] = True
        for block in self.datasets:
            if (present := took_part[block.labs]).any():
                labels = block.labels(round_, slice(None) if present.all() else present)
                self.seen += class_counts(labels.reshape(-1, block.repeats), len(self.seen))

    def _check(self, learned: Learned) -> None:
        repeats, size = self.protocol.repeats, self.protocol.dimension
        if learned.angles is not None:
            name, actual = "angles", learned.angles.shape
            learners = self.protocol.clients if actual[:1] == (self.protocol.clients,) else 1
            expected: tuple[int, ...] = (learners, repeats, self.circuit.parameters)
        else:
            name, actual = "povm", np.shape(learned.povm)  # type: ignore[arg-type]
            expected = (repeats, self.protocol.task.answers, size, size)
            expected = (self.protocol.clients, *expected) if len(actual) == 5 else expected
        if actual != expected:
            raise QsdError(f"Learned.{name} must have shape {expected}, got {actual}")

    def _povms(self, learned: Learned, part: slice) -> Array:
        """Of a `part` of learners × repeats."""
        if learned.angles is not None:
            angles = learned.angles.reshape(-1, self.circuit.parameters)[part]
            return self.circuit.povm(angles, self.protocol.task.answers, self.protocol.dimension)
        assert learned.povm is not None
        return learned.povm.reshape(-1, *learned.povm.shape[-3:])[part]
