"""Circuits for any objective."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.objectives.linear import Linear, is_min_error
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.optimum import nearest_isometry
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.dilation import NO_PART, Dilation, rank_one_parts, restricted
from qsd_flower.quantum.synthesis.exact import span_circuit
from qsd_flower.quantum.synthesis.ladder import Ladders, from_circuit, to_circuit, turn
from qsd_flower.quantum.synthesis.merit import Judge
from qsd_flower.quantum.synthesis.search import DEFAULT_LOSS
from qsd_flower.quantum.synthesis.shortest import shortest_circuits
from qsd_flower.quantum.synthesis.stand_ins import StandIn, rewarded, state_span, supported
from qsd_flower.quantum.synthesis.tuning import LadderModel, cautious_answers, tune

LEAST_LOSS = 1e-7
MAX_FRESH_CX = 6  # random starts pay only on short circuits
FRESH_STARTS = 8
TUNED = 3  # of a search's circuits, from the longest


def circuits_for(
    objective: Objective, states: Array, priors: Array, effects: Array, **options: Any
) -> list[Candidate]:
    """As `shortest_circuits`, for the objective's optimal `effects`. All meet its limit.

    Each has its `merit`, unless the objective is minimum error, which alone takes a `target`.
    """
    if is_min_error(objective):
        return shortest_circuits(priors[:, None, None] * states, effects, **options)
    options.pop("target", None)
    loss = max(options.pop("loss", DEFAULT_LOSS), LEAST_LOSS)
    judge = judge_for(objective, states, priors, effects)
    contest = Contest(judge, states, effects, loss, options)
    for stand_in in stand_ins_for(judge, states, effects):
        found = shortest_circuits(stand_in.weighted, effects, loss=loss / stand_in.unit, **options)
        if isinstance(objective, Linear):
            return [contest.judged(one.circuit, searched=one.searched)[1] for one in found]
        contest.enter_tuned(found)
        if contest.is_won:
            break
    contest.enter_fresh()
    if not contest.is_won:
        contest.enter_exact()
    return contest.results()


def judge_for(objective: Objective, states: Array, priors: Array, effects: Array) -> Judge:
    """Where no limit says how often to answer, a circuit should do so as often as `effects`."""
    judge = Judge(objective, priors)
    if judge.limit or not objective.has_inconclusive or isinstance(objective, Linear):
        return judge
    return replace(judge, most_inconclusive=float(confusion_of(effects, states)[:, -1] @ priors))


def stand_ins_for(judge: Judge, states: Array, effects: Array) -> list[StandIn]:
    """The Lagrangian, unless it is infinite or silence suits it; then the supports."""
    objective, priors = judge.objective, judge.priors
    if isinstance(objective, Linear):
        return [rewarded(judge.sign * priors[:, None] * objective.table(len(priors)), states)]
    if judge.most_inconclusive < 1 or (judge.limit and not judge.limit.most):
        return [supported(effects, states)]
    return [rewarded(objective.solve(states, priors).rewards, states), supported(effects, states)]


@dataclass(eq=False)
class Contest:
    """Keeps the `best` circuit within the limit, and its score, for each number of CNOTs."""

    judge: Judge
    states: Array
    effects: Array
    loss: float
    options: dict[str, Any]
    best: dict[int, tuple[float, Candidate]] = field(default_factory=dict)

    @cached_property
    def basis(self) -> Array:
        return state_span(self.states)

    @cached_property
    def goal(self) -> float:
        return float(self.judge.parts(confusion_of(self.effects, self.states)).min()) - self.loss

    @property
    def data_qubits(self) -> int:
        return qubits_for(self.states.shape[-1])

    @property
    def shortest(self) -> float:
        """The fewest CNOTs that reach the goal so far."""
        return min((cx for cx, own in self.best.items() if own[0] >= self.goal), default=np.inf)

    @property
    def is_won(self) -> bool:
        return self.shortest < np.inf

    def judged(self, circuit: Circuit, *, searched: bool = True) -> tuple[float, Candidate]:
        judge = self.judge
        effects = circuit.outcome_effects(self.states.shape[-1], self.options.get("confusion"))
        chances = confusion_of(effects, self.states)
        answers = judge.without_guesses(chances, np.array(circuit.answers))
        confusion = judge.confusion(chances, answers)
        return judge.score(confusion), Candidate(
            msgspec.structs.replace(circuit, answers=tuple(answers.tolist())),
            float(success_of(confusion, judge.priors)),
            searched,
            merit=judge.merit(confusion),
        )

    def enter(self, circuit: Circuit, *, searched: bool = True) -> float:
        score, candidate = self.judged(circuit, searched=searched)
        gates, most = candidate.two_qubit_gates, self.options.get("max_cx")
        if score > self.best.get(gates, (-np.inf,))[0] and (most is None or gates <= most):
            self.best[gates] = score, candidate
        return score

    def enter_tuned(self, found: list[Candidate]) -> None:
        """A search's last circuits and its first, tuned; and the longest, lengthened if need be."""
        for one in found:
            self.enter(one.circuit, searched=one.searched)
        searched = [one.circuit for one in found if one.searched]
        for circuit in [*searched[:-TUNED][:1], *searched[-TUNED:]]:
            self._tune(from_circuit(circuit), np.array(circuit.answers))

    def enter_fresh(self) -> None:
        """Random starts, which also find the mixtures that no stand-in tells from their parts."""
        rng, parts = keyed_rng(0, "objective"), self._dilation(NO_PART).answers
        spare = 0 if self.options.get("confusion") is not None else self.options.get("ancillas")
        needed = max(qubits_for(len(parts)) - self.data_qubits, 0)
        widest = self.data_qubits + (needed if spare is None else min(needed, spare))
        most = self.options.get("max_cx")
        most = MAX_FRESH_CX if most is None else min(most, MAX_FRESH_CX)
        for rungs in range(most + 1 if self.data_qubits <= 2 else 0):
            qubits = min(widest, self.data_qubits + rungs)
            edges = self._edges(qubits)
            for _ in range(FRESH_STARTS if len(edges) or not rungs else 0):
                if rungs >= self.shortest:
                    return
                pairs = edges[np.resize(rng.permutation(len(edges)), rungs)]
                turns = turn(rng.normal(size=(1, qubits + 2 * rungs, 4)))
                answers = rng.permutation(np.resize(rng.permutation(parts), 2**qubits))
                self._tune(Ladders(pairs[None], turns), answers)

    def enter_exact(self) -> None:
        """With as few of the effects' smallest parts as the limit needs."""
        options = self.options
        if options.get("confusion") is not None or options.get("edges") is not None:
            return
        if options.get("max_cx") is not None and 4 * options["max_cx"] < self.basis.size:
            return
        sizes = {len(own.answers): own for own in map(self._dilation, (1e-6, 1e-9, 1e-13))}
        for outcomes, dilation in sizes.items():
            spare = options.get("ancillas")
            if not self.is_won and (spare is None or outcomes <= 2 ** (self.data_qubits + spare)):
                self.enter(span_circuit(self.basis, dilation), searched=False)

    def results(self) -> list[Candidate]:
        """Each that beats all shorter ones, up to the first within the loss of what is possible."""
        if not self.best:
            raise InputError("no circuit was found within the limit; raise it, or allow more gates")
        highest = max(score for score, _ in self.best.values())
        goal = self.goal if self.is_won else highest - self.loss
        found, record = [], -np.inf
        for _, (score, candidate) in sorted(self.best.items()):
            if record < goal and score > record:
                found.append(candidate)
                record = score
        return found

    def _tune(self, ladder: Ladders, answers: Array) -> None:
        judge, limit = self.judge, self.judge.limit
        model = LadderModel.of(ladder, self.basis, self.states, self.options.get("confusion"))
        choices = list(cautious_answers(judge, model(np.zeros(model.size))[0], answers))
        for own in [*choices[:-1][:3], choices[-1]]:
            tuned = model.at(tune(model, model.size, judge, own))
            if limit and not limit.most:
                tuned = model.never_wrong(tuned, limit.weights, own)
            if self.enter(to_circuit(tuned, own, self.data_qubits)) > -np.inf:
                return

    def _edges(self, qubits: int) -> Array:
        given = self.options.get("edges")
        pairs = np.array(list(combinations(range(qubits), 2) if given is None else given), int)
        return pairs.reshape(-1, 2)[(pairs.reshape(-1, 2) < qubits).all(axis=1)]

    def _dilation(self, negligible: float) -> Dilation:
        rows, answers = rank_one_parts(restricted(self.effects, self.basis), negligible)
        return Dilation(nearest_isometry(rows), answers, np.nan)
