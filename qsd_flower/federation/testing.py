"""The server's side of the test: it has the labs run what was learned, and pools their counts."""

from typing import Any

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from qsd_flower.arrays import Array
from qsd_flower.federation.messages import ARRAYS, CONFIG
from qsd_flower.federation.order import Train
from qsd_flower.federation.replies import Inbox, checked_arrays
from qsd_flower.federation.schedule import enough
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.federation.summing import Total
from qsd_flower.federation.trial import (
    TEST,
    Trial,
    apportion,
    meanings_of,
    runs_for,
    trial_noise,
)
from qsd_flower.federation.wire import pack
from qsd_flower.inference.trials import measured_success
from qsd_flower.learning.methods.method import Arrays, Learned
from qsd_flower.privacy.fixed_point import exact_total
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.simulation.evaluator import Measured, Trained
from qsd_flower.simulation.figures import measured_figures

NOISE_Z95 = 2.12  # a Laplace's, whose tails are the noise's heaviest


def measure_success(
    order: Train, strategy: MeasurementFedAvg, learned: Learned, result: Trained
) -> None:
    """Enter the measured success in `result`, with the circuit that the first repeat ran."""
    protocol, priors = order.protocol, np.array(order.world.population.priors)
    objective = protocol.task.objective
    shares_of_test = priors if objective.uses_priors else np.ones(protocol.classes)
    is_personal = protocol.learner.is_personal
    found = (
        [] if is_personal else [runs_for(learned.of(n), protocol) for n in range(learned.learners)]
    )
    if found and learned.angles is None:
        (run, *_), result.searched = found[0]
        result.circuit = run.circuit.at(run.angles[0])
    by_class = apportion(max(order.test_shots, protocol.classes), shares_of_test).tolist()
    trials = [Trial(runs, by_class) for runs, _ in found] or [Trial([], by_class)]
    by_lab = trials[0].by_lab(protocol)
    wanted = np.flatnonzero(by_lab.any(axis=1)).tolist()
    shares = protocol.privacy.shares(len(wanted))
    total, first = _ask(order, strategy, trials, wanted, shares)
    result.short_labs = len(wanted) - len(total.labs) + int(sum(total.arrays.get("short", [])))
    shots = total.arrays.get("shots", by_lab[total.labs].sum(axis=0))
    result.test_shots = int(shots.sum())
    if not shots[shares_of_test > 0].all():
        return
    meanings = meanings_of(trials[0], protocol)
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
    if not is_personal and counts[0].clip(0).sum(axis=1)[priors > 0].all():
        result.measured.counts = counts[0, :, : len(trials[0].runs[0].circuit.answers)].clip(0)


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
        told: dict[str, Any] = strategy.greeting_for(node) | {"trial": own, "shares": shares}
        content = RecordDict()
        if strategy.method.is_personal:
            content[ARRAYS], told = strategy.instructions(), told | strategy.reminder(node, [lab])
        content[CONFIG] = ConfigRecord(told)
        return Message(content, node, f"{MessageType.TRAIN}.{TEST}", group_id=TEST)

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
