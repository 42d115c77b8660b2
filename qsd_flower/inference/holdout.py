"""Honest estimates of a measurement's success, from counts that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.support import Frame

FOLDS = 10
PSEUDO_SHOTS = 2  # per label and setting, so that a few equal outcomes do not claim certainty
Z95 = 1.96


@dataclass(frozen=True, eq=False)
class Estimate:
    """`confusion[k, j]` is the chance of answer j for class k.

    Noise can take an estimate outside the possible range; it is then brought back into it.
    `linear` is the success before that.
    """

    success: float
    ci95: tuple[float, float]
    confusion: Array
    linear: float
    priors: Array


def split(table: Array, rng: np.random.Generator) -> Array:
    """Each shot of `table` in one of `FOLDS` random parts: (FOLDS, *table.shape)."""
    parts = rng.multinomial(table, np.full(FOLDS, 1 / FOLDS))
    return np.ascontiguousarray(np.moveaxis(parts, -1, 0))


def estimate_success(frame: Frame, povms: Array, folds: Array, priors: Array) -> Estimate:
    """Score `povms[f]` (classes, d, d) on `folds[f]` (classes, rows), whose sum `frame` is for.

    Tr(Eρ) is linear in the counts, so it needs no state estimate. It is divided by the same
    estimate of Tr ρ, which is 1 for whole bases, and the brightness for projectors.
    """
    design, by_class = frame.design, folds.swapaxes(0, 1)
    signal, classes = design.signal(folds.sum(axis=0))[:, None], np.arange(len(priors))
    unit = frame.worth(np.eye(design.dimension)[None, None])
    traces = (unit * signal).sum(axis=-1, keepdims=True).clip(1e-9)
    confusion, right = np.zeros((len(priors),) * 2), np.empty(by_class.shape)
    for index, (povm, fold) in enumerate(zip(povms, folds, strict=True)):
        answers = frame.worth(povm[None])
        confusion += (answers @ design.signal(fold, 1 / len(folds))[..., None] / traces)[..., 0]
        right[:, index] = answers[classes, classes]
    linear = float(priors @ confusion.diagonal())

    # What one more count would add to the success, were it in each fold: (classes, folds, rows).
    worth = right - confusion.diagonal()[:, None, None] * unit
    # A count also raises its setting's brightness, which lowers the worth of all the others.
    worth -= frame.gauge[:, None] * design.totals(worth.mean(axis=1, keepdims=True) * signal)
    below, above = _margins(frame, priors[:, None, None] * worth / traces, by_class)
    success = min(max(linear, 0.0), 1.0)
    interval = max(success - below, 0.0), min(success + above, 1.0)
    chances = confusion.clip(1e-12)
    return Estimate(success, interval, chances / chances.sum(axis=1, keepdims=True), linear, priors)


def _margins(frame: Frame, worth: Array, folds: Array) -> tuple[float, float]:
    """How far the 95% interval reaches down and up, from two of (classes, folds, rows).

    A few shots say little about their own variance. So, as in Wilson's interval, each side takes
    the largest variance on the way to its end, along outcome frequencies f·exp(λ·worth).
    """
    design, counts = frame.design, folds.sum(axis=1, keepdims=True)
    shots, mean_worth = design.totals(counts), worth.mean(axis=1, keepdims=True)
    observed = design.shares(counts + PSEUDO_SHOTS * design.shares(frame.trials[:, None]))

    fixed = ~design.timed.repeat(design.lengths)  # elsewhere, the total is itself random

    def variance(values: Array, frequency: Array) -> float:
        spread = values - fixed * design.totals(frequency * values)
        return float((shots * frequency * spread**2).sum(axis=(0, 2)).mean())

    def deviation(tilt: float) -> float:
        centred = mean_worth - design.totals(observed * mean_worth)
        frequency = design.shares(observed * np.exp((tilt * centred).clip(-30, 30)))
        # Each fold also helped to fit the other folds' POVMs; a jackknife adds that covariance.
        jackknife = (worth.shape[1] - 1) * variance(worth - mean_worth, frequency)
        return (variance(worth, frequency) + jackknife) ** 0.5

    centre = max(deviation(0), 1e-12)
    tilts = np.linspace(0.25, 1, 4) * Z95 / centre
    below, above = (Z95 * max(centre, *map(deviation, sign * tilts)) for sign in (-1, 1))
    return below, above
