"""What the outcomes of running a circuit say: of its success, and of a single shot's label."""

from typing import Literal

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.figures import Z95, Estimate, Figure, judge
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective

Verdict = Literal["kept", "missed", "exceeded"]


class Counted:
    """`answers[k, j]` is how often class k got answer j."""

    is_fitted = False

    def __init__(self, answers: Array) -> None:
        self._shots = answers.sum(axis=1).clip(1e-300)
        self.confusion = answers / self._shots[:, None]

    def figure(self, weights: Array, *, z: float = Z95, better: int = 1) -> Figure:
        """The classes' own Wilson intervals add in quadrature (Zou and Donner, 2008).

        A class's weights are scaled to between 0 and 1, where none vary more than a coin does.
        """
        least, span = weights.min(axis=1), np.ptp(weights, axis=1)
        means, spread = (weights * self.confusion).sum(axis=1), z**2 / self._shots.clip(1)
        share = ((means - least) / span.clip(1e-300)).clip(0, 1)
        centre = (share + spread / 2) / (1 + spread)
        half = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
        below, above = (np.linalg.norm(span * (centre + sign * half - share)) for sign in (-1, 1))
        return Figure.within_range(weights, float(means.sum()), float(below), float(above))


def measured_success(answers: Array, priors: Array, objective: Objective = MIN_ERROR) -> Estimate:
    return judge(Counted(answers), objective, priors)


def verdict(
    measured: Figure,
    promise: float,
    ci95: tuple[float, float] | None,
    *,
    is_minimised: bool = False,
) -> Verdict:
    """Whether the 95% interval of the difference holds 0."""
    (low, high), (least, most) = measured.ci95, ci95 or (promise, promise)
    if promise - measured.value > np.hypot(high - measured.value, promise - least) + 1e-9:
        return "exceeded" if is_minimised else "missed"
    if measured.value - promise > np.hypot(measured.value - low, most - promise) + 1e-9:
        return "missed" if is_minimised else "exceeded"
    return "kept"


def posteriors(likelihoods: Array, priors: Array) -> Array:
    """Bayes' rule: (outcomes, classes) → (outcomes, classes); NaN where no class gives one."""
    joint = likelihoods * priors
    total = joint.sum(axis=1, keepdims=True)
    return joint / np.where(total > 1e-10, total, np.nan)
