"""The server's side of the test: it has the labs run what was learned, and pools their counts."""

from collections import defaultdict

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from qsd_flower.arrays import Array
from qsd_flower.federation.messages import CONFIG
from qsd_flower.federation.order import Train
from qsd_flower.federation.replies import Inbox, checked_arrays
from qsd_flower.federation.schedule import enough
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.federation.summing import Total
from qsd_flower.federation.trial import TEST, Run, Trial, apportion, trial_noise, with_parameters
from qsd_flower.federation.wire import pack
from qsd_flower.inference.trials import measured_success
from qsd_flower.learning.losses import is_min_error
from qsd_flower.learning.margin import learned_circuit
from qsd_flower.learning.methods.method import Arrays, Learned
from qsd_flower.privacy.fixed_point import exact_total
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.objectives.objective import Objective
from qsd_flower.simulation.evaluator import Measured, Trained
from qsd_flower.simulation.figures import measured_figures
from qsd_flower.simulation.readout import circuit_for

NOISE_Z95 = 2.12  # a Laplace's, whose tails are the noise's heaviest


def measure_success(
    order: Train, strategy: MeasurementFedAvg, learned: Learned, result: Trained
) -> None:
    """Enter the measured success in `result`, with the circuit that the first repeat ran."""
    protocol, priors = order.protocol, np.array(order.world.population.priors)
    objective, kinds = protocol.task.objective, protocol.task.answers
    shares_of_test = priors if objective.uses_priors else np.ones(protocol.classes)
    if learned.angles is None:
        runs, result.searched = _povm_runs(learned, objective)
        result.circuit = runs[0].circuit.at(runs[0].angles[0])
        runs_of_learners = [runs]
    else:
        repeats = list(range(protocol.repeats))
        runs_of_learners = [[Run(protocol.circuit, repeats, own)] for own in learned.angles]
    by_class = apportion(max(order.test_shots, protocol.classes), shares_of_test).tolist()
    trials = [Trial(runs, by_class) for runs in runs_of_learners]
    by_lab = trials[0].by_lab(protocol)
    wanted = np.flatnonzero(by_lab.any(axis=1)).tolist()
    shares = protocol.privacy.shares(len(wanted))
    total, first = _ask(order, strategy, trials, wanted, shares)
    result.short_labs = len(wanted) - len(total.labs) + int(sum(total.arrays.get("short", [])))
    shots = total.arrays.get("shots", by_lab[total.labs].sum(axis=0))
    result.test_shots = int(shots.sum())
    if not shots[shares_of_test > 0].all():
        return
    meanings = np.zeros((protocol.repeats, trials[0].outcomes, kinds))
    for run in trials[0].runs:
        meaning = np.eye(kinds)[list(run.circuit.answers)]
        meanings[run.repeats, : len(meaning)] = meaning
    if noise := trial_noise(protocol, shares):
        counts, variance = total.arrays["counts"], noise.variance * len(total.labs)
        result.measured = _under_noise(counts, meanings, priors, variance)
        answers, blur = counts @ meanings, variance * meanings.sum(axis=1, keepdims=True)
    else:
        counts = _pooled(total.arrays)
        answers, blur = counts @ meanings, np.zeros(())
        success = np.array([measured_success(own, priors).success for own in answers])
        result.measured = Measured(success, measured_success(answers.sum(axis=0), priors).ci95)
        if len(trials) > 1:
            counts = _pooled(first) if first else 0 * counts
    if not is_min_error(objective):
        figures = measured_figures(objective, answers, priors, blur)
        result.measured.figures, result.measured.intervals = figures
    if counts[0].clip(0).sum(axis=1)[priors > 0].all():
        result.measured.counts = counts[0, :, : len(trials[0].runs[0].circuit.answers)].clip(0)


def _povm_runs(learned: Learned, objective: Objective) -> tuple[list[Run], bool]:
    """A circuit for each repeat's POVM, grouped by form; and whether a search found the first."""
    assert learned.povm is not None
    forms: dict[Circuit, dict[int, Array]] = defaultdict(dict)
    searched = False
    for repeat, povm in enumerate(learned.povm):
        if learned.states is None or learned.priors is None:
            circuit = circuit_for(povm)
        else:
            found = learned_circuit(objective, learned.states[repeat], learned.priors[repeat], povm)
            circuit, searched = found.circuit, searched if repeat else found.searched
        form, angles = with_parameters(circuit)
        forms[form][repeat] = angles
    return [Run(form, [*own], np.array([*own.values()])) for form, own in forms.items()], searched


def _ask(
    order: Train, strategy: MeasurementFedAvg, trials: list[Trial], wanted: list[int], shares: int
) -> tuple[Total, Arrays | None]:
    """The sum of the labs' tallies; and that of lab 0, if it can be seen."""
    roster, layout = strategy.roster, trials[0].tally_format(order.protocol)
    inbox = Inbox("the test", wanted, enough(order.patience.quorum, len(wanted)), roster.emit)
    asked = roster.gather(wanted, inbox.needed, hope_for_all=False)
    labs = [lab for (lab,) in asked.values()]

    def request(lab: int) -> Message:
        node, own = roster.node_of[lab], pack(trials[lab % len(trials)])
        told = ConfigRecord(strategy.greeting_for(node) | {"trial": own, "shares": shares})
        action = f"{MessageType.TRAIN}.{TEST}"
        return Message(RecordDict({CONFIG: told}), node, action, group_id=TEST)

    if strategy.is_masked:
        step = order.protocol.rounds + 1
        return strategy.adder.add(request, labs, layout, inbox, step=step, shares=shares), None
    replies = roster.grid.send_and_receive(map(request, labs), timeout=order.patience.round_timeout)
    by_node = inbox.read(replies, asked, TEST, lambda reply, _labs: checked_arrays(reply, layout))
    tallies = {asked[node][0]: tally for node, tally in by_node.items()}
    inbox.close(tallies)
    totals = {
        name: exact_total(np.array([own[name] for own in tallies.values()])) for name in layout
    }
    return Total(sorted(tallies), totals), tallies.get(0)


def _pooled(tally: Arrays) -> Array:
    """Counts with each lab weighted by its samples, scaled to the shots that they are worth."""
    weights = tally["counts"].sum(axis=2, keepdims=True)
    return tally["counts"] * weights / tally["variance"][:, None].clip(1e-300)


def _under_noise(counts: Array, meanings: Array, priors: Array, variance: float) -> Measured:
    """`counts` (repeats, classes, outcomes) each have noise of this `variance`."""
    answers, outcomes = counts @ meanings, meanings.sum(axis=1)  # (repeats, answers)
    right, shots = answers.diagonal(axis1=1, axis2=2), answers.sum(axis=2).clip(1)
    success = (right / shots).clip(0, 1) @ priors
    total = shots.sum(axis=0)
    chance = (right.sum(axis=0) / total).clip(0, 1)
    own = outcomes.sum(axis=0)[: len(priors)]
    cells = (1 - chance) ** 2 * own + chance**2 * (outcomes.sum() - own)
    blur = NOISE_Z95 * np.linalg.norm(priors * np.sqrt(variance * cells) / total)
    exact = measured_success(
        np.diag(chance * total) + np.roll(np.diag((1 - chance) * total), 1, axis=1), priors
    )
    below, above = np.hypot(np.subtract(exact.ci95, exact.success), blur).tolist()
    return Measured(success, (max(exact.success - below, 0.0), min(exact.success + above, 1.0)))
