"""Trains a job on its runtime, and writes its tables and its measurement."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qsd_flower.config.settings import RunSettings
from qsd_flower.federation.order import Event
from qsd_flower.federation.runtimes.runtime import Labs
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.store.history import History
from qsd_flower.store.summary import summarise
from qsd_flower.store.tables import write_table

OnRound = Callable[[dict[str, Any]], None]
log = logging.getLogger(__name__)


def train_and_store(
    settings: RunSettings, folder: Path, checkpoint: Path, on_round: OnRound | None
) -> dict[str, Any]:
    """Start, or resume from `checkpoint`. Returns the content of `summary.json`."""
    job = settings.job
    history = History(job.task.rounds, job.repeats)

    def on_event(event: Event) -> None:
        if event["kind"] == "warning":
            return log.warning(event["text"])
        history.add(event)
        if on_round:
            on_round(history.per_round[-1])

    result = settings.runtime.execute(job, Labs(objects=settings.devices), on_event, checkpoint)
    history.write(folder, one_angle=job.task.circuit.parameters == 1)
    trained = None if result["angles"] is None else (job.task.circuit, result["angles"])
    Measurement(job.ensemble.labels, result["povm"], trained).save(
        folder,
        repeat=0,
        client=None if job.learner.is_federated else 0,
        success_probability=result["success_probability"],
    )
    if result["axes"] is not None:
        axes = [dict(zip("xyz", axis, strict=True)) for axis in result["axes"].tolist()]
        write_table(folder / "axes.csv", axes)
    return summarise(job, history, result)
