"""Trains a job on its runtime, and writes its tables and its measurement."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.api.run_summary import summarise
from qsd_flower.api.tradeoff import tradeoff_note
from qsd_flower.api.traffic import traffic
from qsd_flower.arrays import Array
from qsd_flower.config.settings import RunSettings
from qsd_flower.federation.job import Job
from qsd_flower.federation.runtime import Labs
from qsd_flower.inference.trials import measured_success
from qsd_flower.learning.margin import learned_circuit
from qsd_flower.learning.methods.method import Arrays
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.export import Export, Origin, bare_export, make_export
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.objectives.objective import confusion_of, success_of
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.merit import merit_of
from qsd_flower.quantum.synthesis.shortest import dilate
from qsd_flower.simulation.evaluator import Scores, Trained
from qsd_flower.simulation.world import weights_of_labs
from qsd_flower.store.history import History
from qsd_flower.store.lab_folders import LABS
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
    if result.success_probability is None:
        history.set_measured(result.measured.success if result.measured else None)
        for name, figure in result.measured.figures.items() if result.measured else ():
            history.set_measured(figure, name)
    history.write(folder, one_angle=job.task.circuit.parameters == 1)
    measurement = _measurement(job, result, with_search=alone)
    figures = measurement.built and measurement.built.figures
    success = result.success_probability
    if success is None and figures:
        success = figures.success_probability
    summary, tradeoff = summarise(job, history, result) | traffic(job.protocol, history.replies), {}
    if alone and result.knows_states and not job.own_labs and (truth := job.scored_ensemble):
        tradeoff = tradeoff_note(
            job.task.objective,
            truth.states,
            truth.priors,
            summary,
            line="Optimum",
            dot="Learned, mean over repeats",
        )
    measurement.save(
        folder,
        repeat=0,
        client=None if job.protocol.learner.is_federated and not result.personal else 0,
        success_probability=success,
        **tradeoff,
    )
    for lab, own in enumerate(result.personal if alone else ()):
        (place := folder / LABS / f"lab-{lab}").mkdir(parents=True, exist_ok=True)
        _personal(job, own, measurement.priors).save(place, repeat=0, client=lab)
    if result.axes is not None:
        axes = [dict(zip("xyz", axis, strict=True)) for axis in result.axes.tolist()]
        write_table(folder / "axes.csv", axes)
    return summary | {"circuit": figures.headline() if figures else None}


def _measurement(job: Job, result: Trained, *, with_search: bool) -> Measurement:
    """The circuit is made from what the learner knows, and only then scored."""
    priors = job.declaration.priors if result.priors is None else result.priors
    measurement = Measurement.of(
        job.declaration.labels,
        result.povm,
        priors=priors,
        states=result.states,
        objective=job.task.objective,
    )
    origin: Origin
    if result.angles is not None:
        circuit, origin = job.task.circuit.at(result.angles), "training"
    elif result.circuit:
        circuit, origin = result.circuit, "search" if result.searched else "exact synthesis"
    elif not (with_search or job.task.objective.limit_for(priors)):  # a later search has no margin
        return measurement
    elif result.states is None:
        circuit, origin = dilate(result.povm), "exact synthesis"
    else:
        found = learned_circuit(job.task.objective, result.states, priors, result.povm)
        circuit, origin = found.circuit, "search" if found.searched else "exact synthesis"
    export = _measured_export if result.success_probability is None else _exact_export
    return replace(measurement, built=export(job, result, circuit, origin))


def _personal(job: Job, own: Arrays, priors: Array | None) -> Measurement:
    """A POVM's circuit is left to `compile`, since a search for each lab would outlast the run."""
    labels, task = job.declaration.labels, job.task
    known: dict[str, Any] = {"priors": priors, "objective": task.objective}
    if "angles" not in own:
        return Measurement.of(labels, own["povm"], states=own.get("states"), **known)
    circuit = task.circuit.at(own["angles"])
    effects = circuit.answer_effects(task.answers, task.dimension)
    return Measurement.of(labels, effects, built=bare_export(circuit, labels), **known)


def _exact_export(job: Job, result: Trained, circuit: Circuit, origin: Origin) -> Export:
    weights = weights_of_labs(job.protocol, result.scored_lab)
    truth = job.world.scored_ensemble(job.declaration.labels, weights)
    assert truth
    if readout := job.world.readout(truth.dimension, weights):
        chances = readout.chances(circuit)
        confusion = chances @ np.eye(job.task.answers)[list(circuit.answers)]
        candidate = Candidate(circuit, float(success_of(confusion, truth.priors)), chances=chances)
    else:
        povm = circuit.answer_effects(job.task.answers, truth.dimension)
        confusion = confusion_of(povm, truth.states)
        success = success_probability(povm[: job.classes], truth.weighted)
        candidate = Candidate(circuit, float(success))
    candidate = replace(
        candidate, merit=merit_of(job.task.objective, job.declaration.priors, confusion)
    )
    return make_export(candidate, truth.labels, truth.states, origin=origin)


def _measured_export(job: Job, result: Trained, circuit: Circuit, origin: Origin) -> Export:
    labels, counts = job.declaration.labels, result.measured.counts if result.measured else None
    if counts is None:
        return bare_export(circuit, labels)
    answers = counts @ np.eye(job.task.answers)[list(circuit.answers)]
    estimate = measured_success(answers, job.declaration.priors)
    chances = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    merit = merit_of(job.task.objective, job.declaration.priors, estimate.confusion)
    candidate = Candidate(circuit, estimate.success, chances=chances, merit=merit)
    export = make_export(candidate, labels, np.empty(0), origin=origin)  # chances need no states
    assert export.figures
    export.figures.ci95 = estimate.ci95
    return export
