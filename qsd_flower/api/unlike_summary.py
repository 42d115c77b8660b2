"""What a run's `summary.json` says where the labs' states or detectors differ."""

from typing import Any

import numpy as np

from qsd_flower.federation.job import Job
from qsd_flower.inference.repeats import describe
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.simulation.figures import BESIDE
from qsd_flower.simulation.world import UnlikeLabs
from qsd_flower.store.history import History


def unlike_summary(job: Job, history: History, truth: Ensemble, labs: UnlikeLabs) -> dict[str, Any]:
    """The own and the pooled figures, each with its optimum for a perfect detector."""
    objective, states = job.task.objective, np.concatenate([truth.states[None], labs.states])
    is_plain = is_min_error(objective)
    best = objective.solve(states, np.tile(truth.priors, (len(states), 1))).value
    optima = {"own": float(labs.shares @ best[1:]), "pooled": float(best[0])}
    summary: dict[str, Any] = {"score_on": job.score_on}
    for side, optimum in optima.items():
        summary[f"{side}_optimum"] = optimum if is_plain else None
        if not is_plain:
            summary[f"{side}_optimal_value"] = optimum
    for (side, _), name in BESIDE.items():
        if (scores := history.scores.get(name)) is not None:
            most = optima[side] if is_plain else np.inf
            summary[name] = describe(scores, most, least=0.0 if scores.min() >= 0 else -np.inf)
    return summary
