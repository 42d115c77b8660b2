"""What the outcomes of running a circuit say: of its success, and of a single shot's label."""

from typing import Literal

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.holdout import Z95, Estimate

Verdict = Literal["kept", "missed", "exceeded"]


def measured_success(answers: Array, priors: Array) -> Estimate:
    """From `answers[k, j]`, how often class k got answer j.

    The interval adds the classes' own Wilson intervals in quadrature (Zou and Donner, 2008).
    """
    shots = answers.sum(axis=1).clip(1e-300)
    confusion = answers / shots[:, None]
    right, spread = confusion.diagonal(), Z95**2 / shots.clip(1)
    centre = (right + spread / 2) / (1 + spread)
    half = np.sqrt(spread * right * (1 - right) + spread**2 / 4) / (1 + spread)
    below, above = (np.linalg.norm(priors * (centre + sign * half - right)) for sign in (-1, 1))
    success = float(priors @ right)
    return Estimate(
        success, (success - float(below), success + float(above)), confusion, success, priors
    )


def verdict(measured: Estimate, promise: float, ci95: tuple[float, float] | None) -> Verdict:
    """Whether the 95% interval of the difference holds 0."""
    (low, high), (least, most) = measured.ci95, ci95 or (promise, promise)
    if promise - measured.success > np.hypot(high - measured.success, promise - least) + 1e-9:
        return "missed"
    if measured.success - promise > np.hypot(measured.success - low, most - promise) + 1e-9:
        return "exceeded"
    return "kept"


def posteriors(likelihoods: Array, priors: Array) -> Array:
    """Bayes' rule: (outcomes, classes) → (outcomes, classes); NaN where no class gives one."""
    joint = likelihoods * priors
    total = joint.sum(axis=1, keepdims=True)
    return joint / np.where(total > 1e-10, total, np.nan)
