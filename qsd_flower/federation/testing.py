"""The server's side of the test: it has the labs run what was learned, and pools their counts."""

from collections import defaultdict
from typing import Any

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from qsd_flower.arrays import Array
from qsd_flower.errors import FederationError, one_line
from qsd_flower.federation.messages import CONFIG
from qsd_flower.federation.order import Notice, Train
from qsd_flower.federation.replies import checked_arrays, raise_its_error
from qsd_flower.federation.roster import lab_names
from qsd_flower.federation.schedule import enough
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.federation.trial import TEST, Run, Trial, apportion, with_parameters
from qsd_flower.federation.wire import pack
from qsd_flower.inference.trials import measured_success
from qsd_flower.learning.methods.method import Learned
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.synthesis.shortest import shortest_circuits
from qsd_flower.simulation.evaluator import Measured, Trained
from qsd_flower.simulation.readout import circuit_for


def measure_success(
    order: Train, strategy: MeasurementFedAvg, learned: Learned, result: Trained
) -> None:
    """Enter the measured success in `result`, with the circuit that the first repeat ran."""
    protocol, priors = order.protocol, np.array(order.world.population.priors)
    if learned.angles is None:
        runs, result.searched = _povm_runs(learned)
        result.circuit = runs[0].circuit.at(runs[0].angles[0])
        runs_of_learners = [runs]
    else:
        repeats = list(range(protocol.repeats))
        runs_of_learners = [[Run(protocol.circuit, repeats, own)] for own in learned.angles]
    by_class = apportion(max(order.test_shots, protocol.classes), priors)
    by_lab = np.array([apportion(shots, protocol.samples_of_labs) for shots in by_class]).T
    trials = {
        lab: Trial(runs_of_learners[lab % len(runs_of_learners)], shots.tolist())
        for lab, shots in enumerate(by_lab)
        if shots.any()
    }
    counts = _ask(order, strategy, trials)
    taken = {lab: int(own[0].sum()) for lab, own in counts.items()}
    result.test_shots = sum(taken.values())
    result.short_labs = [lab for lab in trials if taken.get(lab, 0) < by_lab[lab].sum()]
    pooled = _pooled(counts, protocol.samples_of_labs)
    if not pooled[0].sum(axis=1)[priors > 0].all():
        return
    answers = np.zeros((protocol.repeats, protocol.classes, protocol.classes))
    for run in runs_of_learners[0]:
        meaning = np.eye(protocol.classes)[list(run.circuit.answers)]
        answers[run.repeats] = pooled[run.repeats, :, : len(meaning)] @ meaning
    success = np.array([measured_success(own, priors).success for own in answers])
    result.measured = Measured(success, measured_success(answers.sum(axis=0), priors).ci95)
    first = pooled if len(runs_of_learners) == 1 else counts.get(0, 0 * pooled)
    if first[0].sum(axis=1)[priors > 0].all():
        result.measured.counts = first[0, :, : len(runs_of_learners[0][0].circuit.answers)]


def _povm_runs(learned: Learned) -> tuple[list[Run], bool]:
    """A circuit for each repeat's POVM, grouped by form; and whether a search found the first."""
    assert learned.povm is not None
    forms: dict[Circuit, dict[int, Array]] = defaultdict(dict)
    searched = False
    for repeat, povm in enumerate(learned.povm):
        if learned.states is None or learned.priors is None:
            circuit = circuit_for(povm)
        else:
            weighted = learned.priors[repeat, :, None, None] * learned.states[repeat]
            found = shortest_circuits(weighted, povm)[-1]
            circuit, searched = found.circuit, searched if repeat else found.searched
        form, angles = with_parameters(circuit)
        forms[form][repeat] = angles
    return [Run(form, [*own], np.array([*own.values()])) for form, own in forms.items()], searched


def _ask(order: Train, strategy: MeasurementFedAvg, trials: dict[int, Trial]) -> dict[int, Array]:
    """The counts of each lab that answers: (repeats, classes, outcomes)."""
    roster, protocol = strategy.roster, order.protocol
    needed = enough(order.patience.quorum, len(trials))
    asked = roster.gather(list(trials), needed, hope_for_all=False)
    messages = []
    for node, (lab,) in asked.items():
        told: dict[str, Any] = {**roster.greeting, "trial": pack(trials[lab])}
        if (needs := roster.introductions[node].needs) != "nothing":
            told["briefing"] = strategy.briefing(needs)
        content = RecordDict({CONFIG: ConfigRecord(told)})
        messages.append(Message(content, node, f"{MessageType.TRAIN}.{TEST}", group_id=TEST))
    counts, why = {}, ""
    for reply in roster.grid.send_and_receive(messages, timeout=order.patience.round_timeout):
        for lab in asked.get(reply.metadata.src_node_id, ()):
            try:
                counts[lab] = _read(reply, trials[lab], protocol.repeats)
            except Exception as error:  # whatever a lab sends, the others count
                why = f": {one_line(error)}"
    if missing := trials.keys() - counts.keys():
        text = f"the test: no usable reply from {lab_names(missing)}"
        if len(counts) < needed:
            raise FederationError(f"{text}, so the quorum is not met{why}")
        roster.emit(Notice(text + why))
    return dict(sorted(counts.items()))


def _read(reply: Message, trial: Trial, repeats: int) -> Array:
    raise_its_error(reply)
    shape = (repeats, len(trial.shots), trial.outcomes)
    counts = checked_arrays(reply, {"counts": (shape, np.uint32)})["counts"]
    shots = counts.sum(axis=2)
    if (shots != shots[0]).any() or shots[0].sum() > sum(trial.shots):
        raise FederationError("its counts are not of the shots that were asked for")
    return counts


def _pooled(counts: dict[int, Array], samples: Array) -> Array:
    """Counts with each lab weighted by its samples, scaled to the shots that they are worth."""
    stacked = np.array(list(counts.values()), float)  # (labs, repeats, classes, outcomes)
    shots = stacked.sum(axis=3, keepdims=True)
    weights = samples[list(counts), None, None, None] * (shots > 0)
    weights = weights / weights.sum(axis=0).clip(1)
    variance = (weights**2 / shots.clip(1)).sum(axis=0)
    return (weights * stacked / shots.clip(1)).sum(axis=0) / variance.clip(1e-300)
