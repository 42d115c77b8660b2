"""The server's side of a run: rounds, scores and checkpoints."""

import logging
import shutil
from contextlib import nullcontext
from pathlib import Path

from flwr.app import ArrayRecord, MessageType
from flwr.serverapp import Grid

from qsd_flower.federation import abandoned
from qsd_flower.federation.checkpoint import Checkpoint, Knowledge, Progress
from qsd_flower.federation.flower_internals import get_flwr_home
from qsd_flower.federation.order import Emit, Notice, Train
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.schedule import enough
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.federation.testing import measure_success
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import pack
from qsd_flower.learning.methods.method import Arrays, Learned
from qsd_flower.simulation.evaluator import Evaluator, Trained

log = logging.getLogger(__name__)


def make_strategy(order: Train, grid: Grid, emit: Emit, run: bytes = b"") -> MeasurementFedAvg:
    greeting, wait = {"protocol": pack(order.protocol), "run": run}, order.patience.wait
    roster = Roster(
        grid, order.clients, query=MessageType.QUERY, greeting=greeting, wait=wait, emit=emit
    )
    return MeasurementFedAvg(order, roster)


def train(order: Train, grid: Grid, emit: Emit) -> Trained:
    """Emit each round's scores, those from before an interruption too, and return the result."""
    folder = get_flwr_home() / "qsd-flower" / order.checkpoint
    is_the_callers = Path(order.checkpoint).is_absolute()
    with nullcontext() if is_the_callers else abandoned.in_use(folder):
        return _train(order, grid, emit, Checkpoint(folder))


def _train(order: Train, grid: Grid, emit: Emit, checkpoint: Checkpoint) -> Trained:
    strategy = make_strategy(order, grid, emit, checkpoint.run_name())
    evaluator = Evaluator(order.protocol, order.world)
    roster, method, task = strategy.roster, strategy.method, strategy.task
    quorum = order.patience.start_quorum
    if memory := checkpoint.load(method):
        strategy.round, strategy.state, strategy.shots, held, counted = memory.strategy
        strategy.memory |= held
        strategy.counted[: len(counted)] = counted
        evaluator.seen, evaluator.knows_data = memory.evaluator
        quorum = order.patience.quorum
        emit(Notice(f"resuming after round {strategy.round}"))
        for scores in checkpoint.scores(strategy.round):
            evaluator.is_exact &= scores.success_probability is not None
            emit(scores)
    roster.gather(range(order.clients), enough(quorum, order.clients), hope_for_all=True)
    _tell_of_refused_faults(order, roster)
    _tell_of_refused_dropout(order, roster)
    if not _is_replaceable(order, roster):
        abandoned.keep(checkpoint.folder)
    latest = None
    _note_devices(evaluator, strategy)

    def evaluate(server_round: int, _arrays: ArrayRecord) -> None:
        nonlocal latest
        if not server_round:
            return
        _note_devices(evaluator, strategy)
        latest = strategy.learned()
        scores = evaluator.score(
            strategy.round,
            strategy.took_part,
            latest,
            strategy.shots,
            strategy.present(strategy.took_part),
        )
        progress = Progress(
            strategy.round, strategy.state, strategy.shots, strategy.memory, strategy.counted
        )
        knowledge = Knowledge(evaluator.seen, evaluator.knows_data)
        checkpoint.save(
            scores, progress, knowledge, free=evaluator.is_exact and not strategy.is_masked
        )
        emit(scores)
        if scores.angular_distance is not None and log.isEnabledFor(logging.INFO):
            log.info("round %d: distance %.4f", scores.round, scores.angular_distance.mean())

    try:
        strategy.start(
            roster.grid,
            strategy.instructions(),
            num_rounds=task.rounds - strategy.round,
            timeout=order.patience.round_timeout,
            evaluate_fn=evaluate,
        )
    except BaseException:
        checkpoint.flush()
        raise
    learned = latest or strategy.learned()
    result = evaluator.describe(learned)
    if method.is_personal and strategy.sees_what_is_learned:
        result.personal = [_first_repeat(learned.of(lab)) for lab in range(learned.learners)]
    if not evaluator.is_exact:
        checkpoint.flush()
        measure_success(order, strategy, learned, result)
    if not Path(order.checkpoint).is_absolute():
        shutil.rmtree(checkpoint.folder)
        roster.dismiss()
    return result


def _is_replaceable(order: Train, roster: Roster) -> bool:
    """Whether starting again would cost no lab a shot or any of its privacy budget."""
    return (
        order.protocol.privacy.epsilon is None
        and len(roster.node_of) == order.clients
        and all(node.is_simulated for node in roster.introductions.values())
    )


def _first_repeat(own: Learned) -> Arrays:
    if own.angles is not None:
        return {"angles": own.angles[0, 0].astype(float)}
    known = {"povm": own.povm, "states": own.states}
    return {name: array[0].astype(complex) for name, array in known.items() if array is not None}


def _note_devices(evaluator: Evaluator, strategy: MeasurementFedAvg) -> None:
    nodes = strategy.roster.introductions.values()
    evaluator.knows_data &= not any(node.has_own_data for node in nodes)
    evaluator.note_devices(
        are_exact=strategy.sees_what_is_learned and all(node.is_exact for node in nodes),
        are_told_states=all(node.needs == "states" and not node.has_own_states for node in nodes),
    )


def _tell_of_refused_dropout(order: Train, roster: Roster) -> None:
    real = [
        lab for lab, node in roster.node_of.items() if not roster.introductions[node].is_simulated
    ]
    if real and order.protocol.has_dropout:
        text = f"dropout is not simulated at {lab_names(real)}, with its own data or device"
        roster.emit(Notice(text))


def _tell_of_refused_faults(order: Train, roster: Roster) -> None:
    faults = order.world.population.faults
    sound = [
        lab
        for lab, node in roster.node_of.items()
        if faults and lab < faults.labs and not roster.introductions[node].takes_faults
    ]
    if sound:
        text = f"faults are not simulated at {lab_names(sound)}, with its own data or device"
        roster.emit(Notice(text))
