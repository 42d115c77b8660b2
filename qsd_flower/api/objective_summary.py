"""What a run's `summary.json` says of an objective other than the least error."""

from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.federation.job import Job
from qsd_flower.inference.repeats import describe
from qsd_flower.learning.losses import rewarded_states
from qsd_flower.quantum import reach
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.simulation.evaluator import Trained
from qsd_flower.simulation.figures import DISTANCE, INCONCLUSIVE, LIMITED, VALUE
from qsd_flower.store.history import History

ROUNDING = 1e-9


def objective_summary(
    job: Job, history: History, result: Trained, truth: Ensemble | None, own_optimum: float | None
) -> tuple[dict[str, Any], list[str]]:
    """Its entries, and its notes."""
    objective, scores = job.task.objective, history.scores
    best = objective.solve(truth.states, truth.priors) if truth else None
    value = _statistics(VALUE, history, result)
    summary = {
        "objective": job.objective,
        "value_title": objective.title,
        "value": value.get("mean"),
        **{f"value_{name}": value.get(name) for name in ("ci95", "std", "median")},
        "optimal_value": float(best.value) if best else None,
    }
    if job.own_labs:
        summary["optimal_value"] = own_optimum
    if objective.has_inconclusive:
        summary[INCONCLUSIVE] = _statistics(INCONCLUSIVE, history, result).get("mean")
    notes = _notes_on_reach(job, result, truth, best.effects) if truth and best else []
    if DISTANCE in scores and truth and np.ptp(truth.priors) > ROUNDING:
        notes.append("The Helstrom axis is for the declared priors, which this objective ignores.")
    if limit := objective.limit_for(job.declaration.priors):
        reached = _statistics(LIMITED, history, result)
        within = limit.admits(scores[LIMITED][-1]).mean() if reached else None
        summary["limit"] = {
            "title": limit.title,
            "most": limit.most,
            "value": reached.get("mean"),
            "ci95": reached["ci95"] and np.clip(reached["ci95"], 0, 1).tolist()
            if reached
            else None,
            "holds": bool(limit.admits(reached["mean"])) if reached else None,
            "share_within": None if within is None else float(within),
        }
        notes.append("The learner leaves a margin below the limit; more shots narrow it.")
        if job.own_labs:
            notes.append("The figure under the limit is that of the worst lab in each repeat.")
    return summary, notes


def shortfall_note(job: Job, shortfall: float) -> str:
    return (
        f"ansatz={job.ansatz['name']} falls {shortfall:.4f} short of the optimum at the best "
        "angles found; a layered ansatz with more layers or ancillas can close the gap."
    )


def _statistics(name: str, history: History, result: Trained) -> dict[str, Any]:
    """A measured interval holds both the shots' own and the one over repeats."""
    if name not in history.scores:
        return {}
    scores = history.scores[name][-1:] if result.measured else history.scores[name]
    statistics = describe(scores, np.inf, least=0.0 if scores.min() >= 0 else -np.inf)
    if result.measured:
        ends = [*result.measured.intervals[name], *(statistics["ci95"] or ())]
        statistics["ci95"] = [min(ends), max(ends)]
    return statistics


def _notes_on_reach(job: Job, result: Trained, truth: Ensemble, best: Array) -> list[str]:
    objective, circuit, notes = job.task.objective, job.task.circuit, []
    if result.angles is not None and isinstance(objective, Linear):
        rewarded = rewarded_states(objective, truth.states, truth.priors)
        shortfall = success_probability(best, rewarded) - reach.best_success(circuit, rewarded)
        if shortfall > 2 * reach.CLOSE:
            unit = np.ptp(objective.table(job.classes), axis=1).max()
            notes.append(shortfall_note(job, shortfall * unit))
    elif circuit.is_ry and np.abs(best.imag).max() > 1e-3:
        notes.append(
            "ansatz=ry measures only in the x-z plane, and the optimum lies outside it; "
            "use ansatz=rotation fit_ansatz=false."
        )
    if job.world.readout(truth.dimension, job.protocol.samples_of_labs):
        notes.append("The optimum is for a perfect detector, and so is any margin below a limit.")
    return notes
