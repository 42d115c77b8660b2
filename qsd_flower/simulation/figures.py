"""An objective's figures, from exact chances or from the counts of a test."""

import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.quantum.objectives.objective import Objective

VALUE, LIMITED, INCONCLUSIVE = FIGURES = ("value", "limited", "inconclusive_probability")
DISTANCE, SUCCESS = "angular_distance", "success_probability"
BESIDE = {  # where labs differ, a figure on their own states stands beside the pooled one
    (side, figure): f"{side}_{name}"
    for figure, name in [(SUCCESS, "success"), (VALUE, VALUE), (LIMITED, LIMITED)]
    for side in ("own", "pooled")
}
DRAWS, FEWEST_DRAWS = 8000, 400


def figures_of(objective: Objective, confusion: Array, priors: Array) -> dict[str, Array]:
    """Those that apply: (..., classes, answers) → (...). `LIMITED` is what the limit is on."""
    figures = {VALUE: objective.value(confusion, priors)}
    if limit := objective.limit_for(priors):
        figures[LIMITED] = limit.of(confusion)
    if objective.has_inconclusive:
        figures[INCONCLUSIVE] = confusion[..., -1] @ priors
    return figures


def measured_figures(
    objective: Objective, answers: Array, priors: Array, variance: Array | float = 0.0
) -> tuple[dict[str, Array], dict[str, tuple[float, float]]]:
    """Each repeat's figures from `answers` (repeats, classes, answers), and their means' intervals.

    These are the middle 95% of Jeffreys' posterior. Each count may have noise of this `variance`.
    """
    repeats, rng = len(answers), keyed_rng(0, "intervals")
    shape = (max(DRAWS // repeats, FEWEST_DRAWS), *answers.shape)
    drawn = rng.gamma(answers.clip(0) + 0.5 / repeats, size=shape)
    drawn = (drawn + answers.clip(max=0) + np.sqrt(variance) * rng.normal(size=shape)).clip(0)
    figures = figures_of(objective, _shares(answers.clip(0)), priors)
    intervals = {}
    for name, draws in figures_of(objective, _shares(drawn), priors).items():
        ends = [*np.quantile(draws.mean(axis=1), [0.025, 0.975]), figures[name].mean()]
        intervals[name] = float(min(ends)), float(max(ends))
    return figures, intervals


def _shares(counts: Array) -> Array:
    return counts / counts.sum(axis=-1, keepdims=True).clip(1e-300)
