"""Trains a job on its runtime, and writes its tables and its measurement."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from qsd_flower.api.run_summary import summarise
from qsd_flower.config.settings import RunSettings
from qsd_flower.federation.job import Job
from qsd_flower.federation.runtime import Labs
from qsd_flower.quantum.export import Origin, make_export
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.shortest import dilate, shortest_circuits
from qsd_flower.simulation.evaluator import Scores, Trained
from qsd_flower.store.history import History
from qsd_flower.store.tables import write_table

WRITING = "writing"  # in a checkpoint, once the result files in its folder are ours
OnRound = Callable[[dict[str, Any]], None]


def train_and_store(
    settings: RunSettings, folder: Path, checkpoint: Path, on_round: OnRound | None, *, alone: bool
) -> dict[str, Any]:
    """Start, or resume from `checkpoint`. Returns the content of `summary.json`."""
    job = settings.job
    history = History(job.task.rounds, job.repeats)

    def record(scores: Scores) -> None:
        history.add(scores)
        if on_round:
            on_round(history.per_round[-1])

    order = job.order(settings.runtime.patience(), checkpoint)
    result = settings.runtime.train(
        order,
        Labs(devices=settings.devices, state=checkpoint / "labs", exchange=folder / "exchange"),
        record,
    )
    (checkpoint / WRITING).touch()
    history.write(folder, one_angle=job.task.circuit.parameters == 1)
    measurement = _measurement(job, result, with_search=alone)
    measurement.save(
        folder,
        repeat=0,
        client=None if job.protocol.learner.is_federated else 0,
        success_probability=result.success_probability,
    )
    if result.axes is not None:
        axes = [dict(zip("xyz", axis, strict=True)) for axis in result.axes.tolist()]
        write_table(folder / "axes.csv", axes)
    figures = measurement.built and measurement.built.figures
    return summarise(job, history, result) | {"circuit": figures.headline() if figures else None}


def _measurement(job: Job, result: Trained, *, with_search: bool) -> Measurement:
    """The circuit is made from what the learner knows, and then scored on the true states."""
    truth = job.scored_ensemble
    priors = truth.priors if result.priors is None else result.priors
    measurement = Measurement(truth.labels, result.povm, priors, result.states)
    origin: Origin | None = None
    if result.angles is not None:
        circuit, searched, origin = job.task.circuit.at(result.angles), False, "training"
    elif not with_search:
        return measurement
    elif result.states is None:
        circuit, searched = dilate(result.povm), False
    else:
        found = shortest_circuits(priors[:, None, None] * result.states, result.povm)[-1]
        circuit, searched = found.circuit, found.searched
    povm = circuit.answer_effects(job.classes, truth.dimension)
    candidate = Candidate(circuit, float(success_probability(povm, truth.weighted)), searched)
    return replace(
        measurement, built=make_export(candidate, truth.labels, truth.states, origin=origin)
    )
