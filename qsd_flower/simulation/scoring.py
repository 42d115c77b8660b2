"""Exact scores of what was learned: on the labs' pooled states, or at each lab on its own."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.learning.methods.method import Arrays, Learned, Task
from qsd_flower.quantum import bloch
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.minimax import Minimax
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.simulation.figures import DISTANCE, LIMITED, SUCCESS, figures_of
from qsd_flower.simulation.readout import Readout, by_outcome, misreadings, naimark_outcomes
from qsd_flower.simulation.world import UnlikeLabs

ENTRIES_AT_ONCE = 1 << 17


def helstrom_target(objective: Objective, truth: Ensemble | None) -> Array | None:
    """The Helstrom vector of the declared priors, where the distance from it says something."""
    has_axis = is_min_error(objective) or isinstance(objective, Minimax)
    return bloch.helstrom_vector(truth) if truth and has_axis else None


def povms_of(task: Task, learned: Learned, part: slice) -> Array:
    """Of a `part` of learners × repeats."""
    if learned.angles is not None:
        angles = learned.angles.reshape(-1, task.circuit.parameters)[part]
        return task.circuit.povm(angles, task.answers, task.dimension)
    assert learned.povm is not None
    return learned.povm.reshape(-1, *learned.povm.shape[-3:])[part]


class Scorer(ABC):
    def __init__(self, task: Task, priors: Array) -> None:
        self.task, self.priors = task, priors

    @abstractmethod
    def score(self, learned: Learned) -> Arrays:
        """The success, the objective's figures and the distance, where they apply: (repeats,)."""

    def _in_parts(self, learned: Learned, copies: int = 1) -> Iterator[tuple[slice, Array]]:
        """Parts of learners × repeats, with their POVMs, of which `copies` fit in the cache."""
        size = copies * 2**self.task.circuit.qubits * self.task.dimension**2
        for part in chunks(learned.learners * self.task.repeats, size, ENTRIES_AT_ONCE):
            yield part, povms_of(self.task, learned, part)

    def _outcomes(
        self, learned: Learned, part: slice, povms: Array
    ) -> Iterator[tuple[Array | slice, Array, tuple[int, ...]]]:
        """Readout error acts on a circuit's outcomes, so it is not a matter of the POVM alone."""
        if learned.angles is None:
            yield from naimark_outcomes(povms)
            return
        circuit = self.task.circuit
        angles = learned.angles.reshape(-1, circuit.parameters)[part]
        effects = by_outcome(circuit).povm(angles, len(circuit.answers), self.task.dimension)
        yield slice(None), effects, circuit.answers

    def _figures(self, confusion: Array) -> Arrays:
        objective = self.task.objective
        figures = {} if is_min_error(objective) else figures_of(objective, confusion, self.priors)
        return {SUCCESS: success_of(confusion, self.priors)} | figures


class PooledScorer(Scorer):
    """Every learner on the same `truth`; the mean over learners."""

    def __init__(self, task: Task, truth: Ensemble, readout: Readout | None) -> None:
        super().__init__(task, truth.priors)
        self.truth, self.readout = truth, readout
        self.helstrom = helstrom_target(task.objective, truth)

    def score(self, learned: Learned) -> Arrays:
        scores: dict[str, list[Array]] = defaultdict(list)
        for part, povms in self._in_parts(learned):
            for name, figure in self.figures(learned, part, povms).items():
                scores[name].append(figure)
            if self.helstrom is not None:
                axes = bloch.bloch_vector(povms[:, 0])
                scores[DISTANCE].append(bloch.angular_distance(axes, self.helstrom))
        return {
            name: np.concatenate(parts, dtype=float).reshape(learned.learners, -1).mean(axis=0)
            for name, parts in scores.items()
        }

    def figures(self, learned: Learned, part: slice, povms: Array) -> Arrays:
        is_plain = is_min_error(self.task.objective)
        if self.readout is None:
            if is_plain:
                return {SUCCESS: success_probability(povms, self.truth.weighted)}
            return self._figures(confusion_of(povms, self.truth.states))
        success = np.empty(len(povms))
        confusion = np.empty((len(povms), self.task.classes, self.task.answers))
        for places, effects, answers in self._outcomes(learned, part, povms):
            if is_plain:
                success[places] = success_probability(effects, self.readout.rewards(answers))
            else:
                confusion[places] = self.readout.confusion(effects, answers, self.task.answers)
        return {SUCCESS: success} if is_plain else self._figures(confusion)


class OwnScorer(Scorer):
    """Each lab's measurement on its own states and detector; the mean over labs.

    Every lab must keep a limit, so `LIMITED` is the worst lab's. A common measurement is scored
    once for each kind of lab.
    """

    def __init__(self, task: Task, labs: UnlikeLabs) -> None:
        super().__init__(task, labs.priors)
        self.labs = labs
        vectors = [helstrom_target(task.objective, truth) for truth in labs.ensembles]
        self.helstrom = None if any(one is None for one in vectors) else np.array(vectors)

    def score(self, learned: Learned) -> Arrays:
        labs, repeats, is_common = self.labs, self.task.repeats, learned.learners == 1
        scores: dict[str, list[Array]] = defaultdict(list)
        for part, povms in self._in_parts(learned, len(labs.shares) if is_common else 1):
            if is_common:
                kinds = np.arange(len(labs.shares))[:, None]
            else:
                kinds = labs.kind_of_lab[None, np.arange(part.start, part.stop) // repeats]
            for name, figure in self._figures(self._confusion(learned, part, povms, kinds)).items():
                scores[name].append(figure)
            if self.helstrom is not None:
                axes = bloch.bloch_vector(povms[:, 0])
                scores[DISTANCE].append(bloch.angular_distance(axes, self.helstrom[kinds]))
        tables = {name: np.hstack(parts).reshape(-1, repeats) for name, parts in scores.items()}
        weights = labs.shares if is_common else None
        return {
            name: table.max(axis=0) if name == LIMITED else np.average(table, 0, weights)
            for name, table in tables.items()
        }

    def _confusion(self, learned: Learned, part: slice, povms: Array, kinds: Array) -> Array:
        """Of n `povms` at labs of `kinds` (m, 1 or n): (m, n, classes, answers)."""
        states, flips, count = self.labs.states, self.labs.flips, self.task.answers
        if not flips.any():
            return confusion_of(povms, states[kinds])
        confusion = np.empty((len(kinds), len(povms), self.task.classes, count))
        for places, effects, answers in self._outcomes(learned, part, povms):
            own = kinds[:, places] if kinds.shape[1] > 1 else kinds
            readings = misreadings(flips, len(answers)) @ np.eye(count)[list(answers)]
            confusion[:, places] = confusion_of(effects, states[own]) @ readings[own]
        return confusion
