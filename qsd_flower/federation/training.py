"""The server's side of a run: rounds, scores and checkpoints."""

import logging
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from flwr.app import MetricRecord

from qsd_flower.federation.checkpoint import Checkpoint
from qsd_flower.federation.flower_internals import get_flwr_home
from qsd_flower.federation.job import Job
from qsd_flower.federation.order import Event, Order
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.schedule import enough, schedule
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.learning.methods.method import Learned
from qsd_flower.simulation.evaluator import Evaluator

log = logging.getLogger(__name__)


def train(job: Job, order: Order, roster: Roster) -> Event:
    """Emit each round's scores, those from before an interruption too, and return the result."""
    evaluator = Evaluator(job)
    strategy = MeasurementFedAvg(
        job.learner,
        job.task,
        priors=job.ensemble.priors if job.prior == "declared" else None,
        seed=job.seed,
        schedule=partial(schedule, job),
        roster=roster,
        patience=order.patience,
    )
    checkpoint = Checkpoint(get_flwr_home() / "qsd-flower" / order.checkpoint)
    quorum = order.patience.start_quorum
    if memory := checkpoint.load():
        strategy.round, strategy.state, strategy.shots = memory["strategy"]
        evaluator.seen, evaluator.knows_data = memory["evaluator"]
        quorum = order.patience.quorum
        roster.emit({"kind": "warning", "text": f"resuming after round {strategy.round}"})
        for scores in checkpoint.scores(strategy.round):
            roster.emit(scores)
    roster.gather(range(job.clients), enough(quorum, job.clients), hope_for_all=True)
    latest = None

    def on_round(learned: Learned) -> MetricRecord:
        nonlocal latest
        latest, labs = learned, [reply.client for reply in strategy.replies]
        evaluator.knows_data &= not any(roster.properties[lab].get("own_data") for lab in labs)
        evaluator.count_samples(strategy.round, labs)
        scores = evaluator.score(learned, strategy.shots)
        event = {"kind": "round", "round": strategy.round, "labs": labs, **scores}
        event["shots"] = strategy.shots
        memory = {
            "strategy": (strategy.round, strategy.state, strategy.shots),
            "evaluator": (evaluator.seen, evaluator.knows_data),
        }
        checkpoint.save(event, memory)
        roster.emit(event)
        means = {key: float(np.mean(value)) for key, value in scores.items() if key != "theta"}
        log.info("round %d: %s", strategy.round, means)
        return MetricRecord(dict(means))

    strategy.run(on_round)
    result = evaluator.describe(latest or job.learner.learned(job.task, strategy.state))
    if not Path(order.checkpoint).is_absolute():
        shutil.rmtree(checkpoint.folder)
    return result
