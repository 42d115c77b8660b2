"""The content of a run's `summary.json`."""

from typing import Any, NamedTuple

import numpy as np

from qsd_flower.api.objective_summary import objective_summary, shortfall_note
from qsd_flower.api.unlike_summary import unlike_summary
from qsd_flower.federation.job import Job
from qsd_flower.federation.schedule import Schedule
from qsd_flower.inference.repeats import describe
from qsd_flower.quantum import bloch, reach
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.reporting.describe import counted
from qsd_flower.simulation.evaluator import Measured, Trained
from qsd_flower.simulation.figures import DISTANCE, SUCCESS
from qsd_flower.simulation.readout import by_outcome
from qsd_flower.simulation.scoring import helstrom_target
from qsd_flower.simulation.world import weights_of_labs
from qsd_flower.store.history import History
from qsd_flower.store.summary import FORMAT_VERSION, versions

KINDS_SEARCHED = 12  # with more kinds of lab, the best angles for each are not looked for


def summarise(job: Job, history: History, result: Trained) -> dict[str, Any]:
    truth = job.scored_ensemble if result.knows_states else None
    is_plain = is_min_error(job.task.objective)
    limits = _limits(job, history, result, truth) if truth and is_plain else None
    vector = helstrom_target(
        job.task.objective, truth and job.world.ensemble_for_axis(job.protocol)
    )
    is_exact, distances = result.success_probability is not None, history.scores.get(DISTANCE)
    if truth and is_exact:
        success = describe(history.scores[SUCCESS], limits.with_readout if limits else 1.0)
    else:
        success = _measured(result.measured) if result.measured else {}
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "kind": "run",
        "method": job.method["name"],
        "labels": job.declaration.labels,
        "repeats": job.repeats,
        "rounds": job.task.rounds,
        DISTANCE: None if distances is None else describe(distances, np.pi),
        SUCCESS: success or None,
        "optimal_success": limits.optimum if limits else None,
        "reachable_success": limits.with_readout
        if limits and limits.is_searched and is_exact
        else None,
        "shots": history.per_round[-1]["shots"],
        "test_shots": result.test_shots,
        "shot_noise_bound": history.per_round[-1]["shot_noise_bound"],
        "helstrom_axis": None if vector is None else (vector / np.linalg.norm(vector)).tolist(),
        "helstrom_angle": None,
    }
    if vector is not None and bloch.lies_in_ry_plane(vector):
        summary["helstrom_angle"] = float(bloch.ry_angle(vector[0], vector[2]))
    if limits and (receiver := job.receiver):
        summary["receiver"] = receiver._asdict()
    if job.task.is_private:
        summary["privacy"] = _spent(job)
    notes = job.protocol.learner.caveats(job.task)
    if truth and job.unlike_labs:
        summary |= unlike_summary(job, history, truth, job.unlike_labs)
    if not is_plain:
        entries, own_notes = objective_summary(
            job, history, result, truth, summary.get("own_optimal_value")
        )
        summary, notes = summary | entries, notes + own_notes
    if truth and limits:
        notes += _notes_on_states(job, truth, limits, has_axis=distances is not None)
    return summary | {"notes": notes + _notes_on_labs(job, history, result), "versions": versions()}


def _spent(job: Job) -> dict[str, float]:
    """A sample is in one round, so the worst round counts."""
    schedule = Schedule(job.protocol, job.participation, job.seed)
    sizes = {len(schedule.labs(round_)) for round_ in range(1, job.task.rounds + 1)}
    noises = [job.protocol.noise(job.privacy.shares(labs)) for labs in sizes]
    epsilons, deltas = zip(*(noise.spent for noise in noises if noise), strict=True)
    return {"epsilon": max(epsilons), "delta": max(deltas)}


class _Limits(NamedTuple):
    """The best success of any measurement, of the run's circuit, and of that behind the readout."""

    optimum: float
    of_circuit: float
    with_readout: float
    is_searched: bool = True


def _limits(job: Job, history: History, result: Trained, truth: Ensemble) -> _Limits:
    is_exact = result.success_probability is not None
    reached = float(history.scores[SUCCESS][-1].max()) if is_exact else 0.0
    if not (labs := job.own_labs):
        found = _limits_at(job, result, None)
    elif len(labs.shares) <= KINDS_SEARCHED:
        firsts = np.unique(labs.kind_of_lab, return_index=True)[1].tolist()
        each = [_limits_at(job, result, lab) for lab in firsts]
        found = _Limits(*(labs.shares @ np.array(each)).tolist())
    else:
        weighted = truth.priors[:, None, None] * labs.states
        optimum = float(labs.shares @ success_probability(optimal_povm(weighted), weighted))
        return _Limits(optimum, optimum, optimum, is_searched=False)
    of_circuit = min(max(found.of_circuit, reached), found.optimum)
    is_misread = found.with_readout != found.of_circuit
    with_readout = max(found.with_readout, reached) if is_misread else of_circuit
    return _Limits(found.optimum, of_circuit, with_readout)


def _limits_at(job: Job, result: Trained, lab: int | None) -> _Limits:
    """For one lab, or for all of them pooled."""
    weights, circuit = weights_of_labs(job.protocol, lab), job.task.circuit
    truth = job.world.scored_ensemble(job.declaration.labels, weights)
    assert truth
    best = optimal_povm(truth.weighted)
    optimum = of_circuit = float(success_probability(best, truth.weighted))
    if result.angles is not None:
        of_circuit = reach.best_success(circuit, truth.weighted)
    readout = job.world.readout(truth.dimension, weights)
    if readout is None or result.success_probability is None:
        return _Limits(optimum, of_circuit, of_circuit)
    if result.angles is None:
        found = readout.povm_success(best)
    else:
        found = reach.best_success(by_outcome(circuit), readout.rewards(circuit.answers))
    return _Limits(optimum, of_circuit, found)


def _measured(measured: Measured) -> dict[str, Any]:
    """The interval holds both the shots' own and the one over repeats."""
    statistics = describe(measured.success[None], 1.0)
    ends = [*measured.ci95, *(statistics["ci95"] or ())]
    return statistics | {"ci95": [max(min(ends), 0.0), min(max(ends), 1.0)]}


def _notes_on_states(job: Job, truth: Ensemble, limits: _Limits, *, has_axis: bool) -> list[str]:
    notes = []
    if truth.states.shape == (2, 2, 2) and not has_axis:
        whose = "Some lab's" if job.own_labs else "These"
        notes.append(f"{whose} states have no Helstrom axis: every axis does equally well.")
    if limits.optimum < truth.priors.max() + 1e-9:
        notes.append("No measurement beats guessing the likeliest state.")
    if (shortfall := limits.optimum - limits.of_circuit) > 2 * reach.CLOSE:
        notes.append(shortfall_note(job, shortfall))
    if not limits.is_searched and job.own_labs and job.own_labs.flips.any():
        notes.append("The optimum is for perfect detectors.")
    if limits.of_circuit - limits.with_readout > 2 * reach.CLOSE:
        notes.append(
            "The optimum is for a perfect detector; with this readout error, the best success "
            f"found is {limits.with_readout:.4f}."
        )
    return notes


def _notes_on_labs(job: Job, history: History, result: Trained) -> list[str]:
    notes, truth = [], job.declaration
    if result.short_labs:
        effect = "" if result.measured else ", so success was not measured"
        notes.append(
            f"{counted(result.short_labs, 'lab')} missed the test, or node.toml left too "
            f"few shots for it{effect}."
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
        notes.append(f"{counted(short, 'round')} lacked a lab; per_round.csv lists who took part.")
    return notes
