"""The circuit with the fewest CNOTs that comes close enough to the best success."""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from qsd_flower.arrays import Array, chunks, keyed_rng
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.detector import Reading, best_reading
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.dilation import Dilation, dilation_of, restricted
from qsd_flower.quantum.synthesis.exact import MAX_EXPORT_QUBITS, routed, span_circuit
from qsd_flower.quantum.synthesis.fitting import Objective, fit
from qsd_flower.quantum.synthesis.ladder import from_circuit, to_circuit
from qsd_flower.quantum.synthesis.placement import Placer

MAX_SEARCH_QUBITS = 6  # ancillas included
MAX_SEARCH_ENTRIES = 512  # 2^qubits × the dimension of the states' span
MAX_SEARCH_CX = 130
DEFAULT_LOSS = 1e-3
EXACT = 1e-9  # the least loss that is asked of the search
BUDGETS = (0.04, 0.5, 3.0, 15.0)  # of `step_work`, for states of 1, 2, 3 and more qubits
RACES = 40  # that a budget is shared among
PATIENCE = 12  # rounds with no shorter circuit, at most
GROWTH = 1.3
ENTRIES_AT_ONCE = 1 << 21


def search(
    weighted: Array,
    povm: Array,
    *,
    loss: float = DEFAULT_LOSS,
    max_cx: int | None = None,
    edges: Iterable[tuple[int, int]] | None = None,
    ancillas: int | None = None,
    confusion: Array | None = None,
    reading: Reading | None = None,
    target: float | None = None,
    progress: Progress | None = None,
) -> list[Candidate]:
    """The best circuit found at each number of CNOTs, for `weighted` (classes, d, d).

    The last has the fewest CNOTs within `loss` of `target`, by default the success of the optimum
    `povm`; or else it is the best within `max_cx`. Where the qubits or the detector allow less
    than the target, the loss counts from what they allow. CNOTs lie on the undirected `edges`.
    `confusion` (d, d) has the chance of reading j for i at [i, j], and allows no ancilla;
    `reading` is its best use, if the caller has that already.
    """
    objective = Objective.of(weighted[None], povm[None], confusion)
    data_qubits = qubits_for(weighted.shape[-1])
    widest = MAX_EXPORT_QUBITS if ancillas is None else data_qubits + ancillas
    pairs = np.array(list(combinations(range(widest), 2) if edges is None else edges), int)
    pairs = np.unique(np.sort(pairs.reshape(-1, 2)), axis=0)
    widest = max(data_qubits, min(widest, pairs.max(initial=0) + 1, MAX_EXPORT_QUBITS))
    if target is None:
        target = float(success_probability(povm, weighted))
    loss = max(loss, EXACT)
    ceilings = _ceilings(objective, weighted, povm, widest, target - loss / 4, reading)
    allowed = max(ceiling.success for ceiling in ceilings.values())
    goal = (target if allowed > target - loss else allowed) - loss

    budget = BUDGETS[min(data_qubits, len(BUDGETS)) - 1]
    rng, rank = keyed_rng(0, "synthesis"), objective.basis.shape[1]
    placers = [
        Placer(objective, qubits, pairs[pairs[:, 1] < qubits], ceiling, goal, budget / RACES, rng)
        for qubits, ceiling in ceilings.items()
        if qubits == data_qubits or (_is_searchable(qubits, rank) and qubits - 1 in pairs)
    ]

    def spent(text: str) -> float:
        share = sum(placer.work for placer in placers) / budget
        if progress is not None:
            progress(min(int(100 * share), 99), 100, text)
        return share

    hopeful = any(p.ceiling.success >= goal and _is_searchable(p.qubits, rank) for p in placers)
    most = MAX_SEARCH_CX if hopeful or max_cx is not None else 0
    _grow(placers, most if max_cx is None else min(most, max_cx), spent)
    _shorten(placers, spent)
    found = _candidates(placers, data_qubits, loss)
    if found[-1].success < goal and max_cx != 0:
        ceiling = next(ceiling for ceiling in ceilings.values() if ceiling.success >= goal)
        exact = _exact(objective, ceiling, pairs, max_cx)
        if exact is not None and exact.success > found[-1].success:
            found = [*(one for one in found if one.two_qubit_gates < exact.two_qubit_gates), exact]
    if progress is not None:
        progress(100, 100, f"{found[-1].two_qubit_gates} CNOTs")
    return found


def refit(
    circuit: Circuit, weighted_batch: Array, *, confusion: Array | None = None
) -> list[Circuit]:
    """The same CNOTs, with the best angles and answers nearby for each of (n, classes, d, d).

    Every qubit is measured. The cost grows as the cube of the CNOTs: this is for searched circuits.
    """
    objective = Objective.of(weighted_batch, optimal_povm(weighted_batch, gap=1e-5), confusion)
    start, circuits = from_circuit(circuit), []
    entries = 2 * start.turns.shape[1] * 2**circuit.qubits * objective.basis.shape[1]
    for part in chunks(len(weighted_batch), entries, ENTRIES_AT_ONCE):
        starts = start[np.zeros(part.stop - part.start, int)]
        ladders = fit(objective[part], starts, steps=200, tolerance=1e-8).ladders
        for index, answers in enumerate(objective[part].score(ladders)[1]):
            circuits.append(to_circuit(ladders[index : index + 1], answers, circuit.data_qubits))
    return circuits


def _is_searchable(qubits: int, rank: int) -> bool:
    return qubits <= MAX_SEARCH_QUBITS and 2**qubits * rank <= MAX_SEARCH_ENTRIES


def _ceilings(
    objective: Objective,
    weighted: Array,
    povm: Array,
    widest: int,
    enough: float,
    reading: Reading | None,
) -> dict[int, Dilation]:
    """The best measurement on each number of qubits, until more ancillas no longer pay."""
    basis, data_qubits = objective.basis, qubits_for(weighted.shape[-1])
    if objective.confusion is not None:
        reading = reading or best_reading(weighted[None], povm[None], objective.confusion)
        rows = reading.unitaries @ basis
        success, answers = objective.read(rows)
        return {data_qubits: Dilation(rows[0], answers[0], float(success[0]))}
    ceilings = {}
    for qubits in range(data_qubits, widest + 1):
        best = ceilings[qubits] = dilation_of(
            objective.states[0], restricted(povm, basis), 2**qubits
        )
        if best.success >= enough or len(best.answers) < 2**qubits:
            break
    return ceilings


def _grow(placers: list[Placer], most: int, spent: Callable[[str], float]) -> None:
    """Ever longer ladders, up to `most` CZs, until one meets the goal or the budget is far past."""
    rungs, goal, narrowest = 0, placers[0].goal, placers[0].qubits
    while True:
        able = [p for p in placers if not rungs or len(p.edges)]
        able = [p for p in able if p.qubits - narrowest <= rungs]
        for placer in able:
            placer.grow(rungs)
            if placer.success(rungs) >= goal:
                return
        if able:  # fewer qubits drop out once they are beaten, unless they can meet the goal
            leader = max(able, key=lambda placer: placer.success(rungs))
            placers = [p for p in placers if p.qubits >= leader.qubits or p.ceiling.success >= goal]
        if rungs >= most or spent(f"trying {rungs} CNOTs") > 1.5:
            return
        rungs = min(most, max(rungs + 1, round(GROWTH * rungs)))


def _shorten(placers: list[Placer], spent: Callable[[str], float]) -> None:
    """Spend the rest on one CZ fewer than meets the goal, or else on the best ladder so far."""
    tried = [(placer, rungs) for placer in placers for rungs in placer.best]
    placer, rungs = max(tried, key=lambda pair: pair[0].success(pair[1]))
    failures = 0
    while rungs and failures < min(PATIENCE, 2 * rungs) and spent(f"trying {rungs} CNOTs") < 1:
        if placer.success(rungs) >= placer.goal:
            rungs, failures = rungs - 1, 0
            placer.prune(rungs)
            continue
        failures += 1
        if failures % 3 == 2 and rungs + 1 in placer.best:
            placer.prune(rungs)
        elif failures % 3 == 0:
            placer.grow(rungs)
        else:
            placer.move(rungs)


def _candidates(placers: list[Placer], data_qubits: int, loss: float) -> list[Candidate]:
    """Each length's best ladder, if it beats all shorter ones, up to the first that is enough."""
    chosen: list[tuple[Placer, int]] = []
    record = -np.inf
    for rungs in sorted({rungs for placer in placers for rungs in placer.best}):
        placer = max(placers, key=lambda one: one.success(rungs) - EXACT / 10 * one.qubits)
        if record < placer.goal and placer.success(rungs) > record + EXACT / 10:
            chosen.append((placer, rungs))
            record = placer.success(rungs)
    placer, rungs = chosen[-1]
    placer.polish(rungs, min(1e-9, loss / 1000))
    found = []
    for placer, rungs in chosen:
        success, ladder = placer.best[rungs]
        answers = placer.objective.score(ladder)[1][0]
        found.append(Candidate(to_circuit(ladder, answers, data_qubits), success))
    return found


def _exact(
    objective: Objective, ceiling: Dilation, pairs: Array, max_cx: int | None
) -> Candidate | None:
    """By exact synthesis, unless it is too long or the edges do not connect its qubits."""
    basis = objective.basis
    if max_cx is not None and 4 * max_cx < basis.size:  # fewer angles than the isometry has
        return None
    circuit = span_circuit(basis, ceiling)
    gates = routed(circuit.gates, pairs[pairs[:, 1] < circuit.qubits])
    if gates is None:
        return None
    kets = np.pad(basis.astype(complex), [(0, 2**circuit.qubits - len(basis)), (0, 0)])
    success, answers = objective.read(circuit.evolve(kets.copy(), np.empty((1, 0)))[None])
    circuit = replace(circuit, gates=gates, answers=tuple(answers[0].tolist()))
    exact = Candidate(circuit, float(success[0]), searched=False)
    return exact if max_cx is None or exact.two_qubit_gates <= max_cx else None
