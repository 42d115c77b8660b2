"""Trains a job on its runtime, and writes its tables and its measurement."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qsd_flower.api.run_summary import summarise
from qsd_flower.config.settings import RunSettings
from qsd_flower.federation.runtime import Labs
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.simulation.evaluator import Scores
from qsd_flower.store.history import History
from qsd_flower.store.tables import write_table

WRITING = "writing"  # in a checkpoint, once the result files in its folder are ours
OnRound = Callable[[dict[str, Any]], None]


def train_and_store(
    settings: RunSettings, folder: Path, checkpoint: Path, on_round: OnRound | None
) -> dict[str, Any]:
    """Start, or resume from `checkpoint`. Returns the content of `summary.json`."""
    job = settings.job
    history = History(job.task.rounds, job.repeats)

    def record(scores: Scores) -> None:
        history.add(scores)
        if on_round:
            on_round(history.per_round[-1])

    order = job.order(settings.runtime.patience(), checkpoint)
    result = settings.runtime.train(order, Labs(devices=settings.devices), record)
    (checkpoint / WRITING).touch()
    history.write(folder, one_angle=job.task.circuit.parameters == 1)
    trained = None if result.angles is None else (job.task.circuit, result.angles)
    Measurement(job.ensemble.labels, result.povm, trained, job.ensemble.priors).save(
        folder,
        repeat=0,
        client=None if job.protocol.learner.is_federated else 0,
        success_probability=result.success_probability,
    )
    if result.axes is not None:
        axes = [dict(zip("xyz", axis, strict=True)) for axis in result.axes.tolist()]
        write_table(folder / "axes.csv", axes)
    return summarise(job, history, result)
