"""The content of a run's `summary.json`."""

from typing import Any

import numpy as np

from qsd_flower.federation.job import Job
from qsd_flower.federation.schedule import Schedule
from qsd_flower.inference.repeats import describe
from qsd_flower.quantum import bloch, reach
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.simulation.evaluator import Trained
from qsd_flower.store.history import METRICS, History
from qsd_flower.store.summary import FORMAT_VERSION, versions


def summarise(job: Job, history: History, result: Trained) -> dict[str, Any]:
    truth = job.scored_ensemble
    optimum = float(success_probability(optimal_povm(truth.weighted), truth.weighted))
    final = {name: scores[-1] for name, scores in history.scores.items()}
    reachable = optimum
    if result.angles is not None:
        found = reach.best_success(job.task.circuit, truth.weighted)
        reachable = min(max(found, float(final["success_probability"].max())), optimum)
    largest = dict(zip(METRICS, [np.pi, optimum], strict=True))
    vector = bloch.helstrom_vector(truth)
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "kind": "run",
        "method": job.method["name"],
        "labels": truth.labels,
        "repeats": job.repeats,
        "rounds": job.task.rounds,
        **{
            name: describe(history.scores[name], largest[name]) if name in final else None
            for name in METRICS
        },
        "optimal_success": optimum,
        "reachable_success": reachable,
        "shots": history.per_round[-1]["shots"],
        "shot_noise_bound": history.per_round[-1]["shot_noise_bound"],
        "helstrom_axis": None if vector is None else (vector / np.linalg.norm(vector)).tolist(),
        "helstrom_angle": None,
    }
    if vector is not None and bloch.lies_in_ry_plane(vector):
        summary["helstrom_angle"] = float(bloch.ry_angle(vector[0], vector[2]))
    return summary | {"notes": _notes(job, history, result, truth, summary), "versions": versions()}


def _notes(
    job: Job, history: History, result: Trained, truth: Ensemble, summary: dict[str, Any]
) -> list[str]:
    notes = job.protocol.learner.caveats(job.task)
    optimum = summary["optimal_success"]
    if truth.states.shape == (2, 2, 2) and summary["helstrom_axis"] is None:
        notes.append("These states have no Helstrom axis: every axis does equally well.")
    if optimum < truth.priors.max() + 1e-9:
        notes.append("No measurement beats guessing the likeliest state.")
    if (shortfall := optimum - summary["reachable_success"]) > 2 * reach.CLOSE:
        notes.append(
            f"ansatz={job.ansatz['name']} falls {shortfall:.4f} short of the optimum at the best "
            "angles found; a layered ansatz with more layers or ancillas can close the gap."
        )
    notes += [
        f"No lab had a sample of {label!r} in {share:.1%} of the repeats."
        for label, share, prior in zip(truth.labels, result.unseen, truth.priors, strict=True)
        if share >= 0.001 and prior
    ]
    schedule = Schedule(job.protocol, job.participation, job.seed)
    short = sum(
        len(labs) < len(schedule.labs(round_)) for round_, labs in enumerate(history.labs, 1)
    )
    if short:
        notes.append(f"{short} rounds lacked a lab; per_round.csv lists who took part.")
    return notes
