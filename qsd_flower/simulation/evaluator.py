"""Scores what was learned, exactly, as far as the true states are known."""

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import QsdError
from qsd_flower.learning.batch import class_counts
from qsd_flower.learning.methods.method import Arrays, Learned
from qsd_flower.learning.protocol import Protocol
from qsd_flower.quantum import bloch
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.simulation.figures import BESIDE, DISTANCE, SUCCESS
from qsd_flower.simulation.labels import Datasets
from qsd_flower.simulation.readout import circuit_for
from qsd_flower.simulation.scoring import OwnScorer, PooledScorer, helstrom_target, povms_of
from qsd_flower.simulation.world import World, blocks_of_labs, weights_of_labs

AXES_KEPT = 200


class Scores(msgspec.Struct, tag_field="kind", tag="round"):
    """After a round in which `labs` took part. Arrays are (repeats,), averaged over learners.

    `figures` are those of an objective other than the least error, and those `BESIDE` them.
    """

    round: int
    labs: list[int]
    shots: np.ndarray
    success_probability: np.ndarray | None
    angular_distance: np.ndarray | None = None
    theta: np.ndarray | None = None
    shot_noise_bound: float | None = None
    figures: dict[str, np.ndarray] = {}
    absent: int | float = 0  # how many of the labs dropped out, per repeat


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
    An exact success is on the pooled states, or on those of `scored_lab` alone.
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
    scored_lab: int | None = None
    personal: list[dict[str, np.ndarray]] = []  # each lab's `angles`, or `povm` and `states`


class Evaluator:
    def __init__(self, protocol: Protocol, world: World) -> None:
        self.protocol, self.circuit, self.world = protocol, protocol.circuit, world
        self.pooled, unlike = self._pooled_scorer(), world.unlike_labs(protocol.labels)
        self.own = OwnScorer(protocol.task, unlike) if unlike else None
        self.truth = self.pooled.truth if self.pooled else None
        self.objective = protocol.task.objective
        self.helstrom = helstrom_target(self.objective, world.ensemble_for_axis(protocol))
        self.readout = self.pooled.readout if self.pooled else None
        self.is_declared, self.is_exact = world.declared, self.truth is not None
        population, samples = world.population, protocol.samples_of_labs
        self.datasets = [
            Datasets(
                population, labs, samples[labs[0]], protocol.sync_every, protocol.repeats
            ).shared()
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

    def score(
        self, round_: int, labs: Array, learned: Learned, shots: Array, present: Array | None = None
    ) -> Scores:
        """With dropout, `labs` took part only where they were `present` (labs, repeats)."""
        self._check(learned)
        self._count_samples(round_, labs, present)
        figures = self._figures(learned) if self.truth else {}
        distance = figures.pop(DISTANCE, None)
        figures = figures if self.is_exact else {}
        scores = Scores(round_, labs.tolist(), shots, figures.pop(SUCCESS, None), distance)
        scores.figures, scores.theta = figures, self._theta(learned)
        if present is not None:
            scores.absent = float((~present).sum() / self.protocol.repeats)
        if self.has_bound and self.is_exact and self.knows_data:
            assert self.truth and self.helstrom is not None
            by_class = self.seen * (shots / self.seen.sum(axis=0).clip(1))
            bound = bloch.shot_noise_bound(self.truth, self.helstrom, by_class)
            scores.shot_noise_bound = float(bound.mean())
        return scores

    def _figures(self, learned: Learned) -> Arrays:
        assert self.pooled
        pooled = self.pooled.score(learned)
        if not self.own:
            return pooled
        sides = {"pooled": pooled, "own": self.own.score(learned)}
        beside = {name: sides[side][one] for (side, one), name in BESIDE.items() if one in pooled}
        return sides["own" if self.world.own else "pooled"] | beside

    def _theta(self, learned: Learned) -> Array | None:
        if learned.learners > 1:
            return None
        if learned.angles is not None and self.circuit.parameters == 1:
            return learned.angles[0, :, 0].astype(float) % (2 * np.pi)
        if is_min_error(self.objective) or self.objective.has_inconclusive:
            return None
        if not self.circuit.is_ry:
            return None
        x, _, z = bloch.bloch_vector(povms_of(self.protocol.task, learned, slice(None))[:, 0]).T
        return bloch.ry_angle(x, z)

    def _pooled_scorer(self, only: int | None = None) -> PooledScorer | None:
        protocol, weights = self.protocol, weights_of_labs(self.protocol, only)
        truth = self.world.scored_ensemble(protocol.labels, weights)
        readout = self.world.readout(protocol.dimension, weights)
        return PooledScorer(protocol.task, truth, readout) if truth else None

    def describe(self, learned: Learned) -> Trained:
        lab = 0 if self.own and self.world.own and learned.learners > 1 else None
        learned, exact = learned.of(0), None
        povms = povms_of(self.protocol.task, learned, slice(min(AXES_KEPT, self.protocol.repeats)))
        if self.is_exact and (scorer := self._pooled_scorer(lab)):
            exact = float(scorer.figures(learned, slice(1), povms[:1])[SUCCESS][0])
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
            scored_lab=lab,
        )

    def _count_samples(self, round_: int, labs: Array, present: Array | None) -> None:
        """Note the classes that were used. No lab tells them; they follow from the seed."""
        if not self.has_bound and self.seen.all():  # only the bound needs more than that
            return
        took_part = np.zeros(self.protocol.clients, bool)
        took_part[labs] = True
        classes, rows = len(self.seen), took_part.cumsum() - 1
        for block in self.datasets:
            if (asked := took_part[block.labs]).any():
                labels = block.labels(round_, slice(None) if asked.all() else asked)
                if present is not None:
                    labels = np.where(present[rows[block.labs[asked]]], labels, classes)
                self.seen += class_counts(labels.reshape(-1, block.repeats), classes)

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
