"""Honest estimates of a measurement's figures, from counts that it was not fitted to."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.figures import Z95, Estimate, Figure, judge
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective

FOLDS = 10
PSEUDO_SHOTS = 2  # per label and setting, so that a few equal outcomes do not claim certainty
MOST_TO_DRAW_FROM = 10**9  # NumPy's limit for a hypergeometric draw


def split(table: Array, rng: np.random.Generator, folds: int = FOLDS) -> Array:
    """Each shot of `table` in one of `folds` random parts: (folds, *table.shape)."""
    parts = rng.multinomial(table.astype(np.int64), np.full(folds, 1 / folds))
    return _with_fractions(np.ascontiguousarray(np.moveaxis(parts, -1, 0)), table, rng)


def share_of(table: Array, folds: Array, rng: np.random.Generator) -> Array:
    """The folds of a `table` whose shots are among those of `folds` (folds, *table.shape).

    Shots of one row are alike, so any of them may be the table's: a hypergeometric draw.
    """
    whole = folds.astype(np.int64)
    later, parts = whole.sum(axis=0), np.empty_like(whole)
    left = np.minimum(table.astype(np.int64), later)
    for index, fold in enumerate(whole):
        small = later < MOST_TO_DRAW_FROM
        nearly = rng.binomial(left, fold / later.clip(1))
        later = later - fold
        exactly = rng.hypergeometric(fold * small, later * small, left * small)
        parts[index] = np.where(small, exactly, nearly.clip(left - later, fold))
        left = left - parts[index]
    return _with_fractions(parts, table, rng)


def _with_fractions(parts: Array, table: Array, rng: np.random.Generator) -> Array:
    """A count's fraction goes to one fold as a lighter shot, so none is rounded up or away."""
    if not (fractions := table - parts.sum(axis=0)).any():
        return parts
    chosen = rng.integers(len(parts), size=table.shape)
    return parts + fractions * np.equal.outer(np.arange(len(parts)), chosen)


class HeldOut:
    """`povms[f]` (answers, d, d) on `folds[f]` (classes, rows), whose sum `frame` is for.

    Tr(Eρ) is linear in the counts, so it needs no state estimate. It is divided by the same
    estimate of Tr ρ, which is 1 for whole bases, and the brightness for projectors.
    """

    def __init__(self, frame: Frame, povms: Array, folds: Array) -> None:
        design = frame.design
        self._frame, self._povms, self._by_class = frame, povms, folds.swapaxes(0, 1)
        self._signal = design.signal(folds.sum(axis=0))[:, None]
        self._unit = frame.worth(np.eye(design.dimension)[None, None])
        self._traces = (self._unit * self._signal).sum(axis=-1, keepdims=True).clip(1e-9)
        self._linear = np.zeros((folds.shape[1], povms.shape[1]))
        for povm, fold in zip(povms, folds, strict=True):
            signal = design.signal(fold, 1 / len(folds))[..., None]
            self._linear += (frame.worth(povm[None]) @ signal / self._traces)[..., 0]
        chances = self._linear.clip(1e-12)
        self.confusion = chances / chances.sum(axis=1, keepdims=True)
        self.is_fitted = len(folds) > 1

    def figure(self, weights: Array, *, z: float = Z95, better: int = 1) -> Figure:
        frame, signal, traces = self._frame, self._signal, self._traces
        own = frame.worth(np.tensordot(weights, self._povms, (1, 1)))
        by_class = (weights * self._linear).sum(axis=1)
        linear = float(by_class.sum())
        # What one more count would add to the figure, were it in each fold: (classes, folds, rows).
        worth = own - by_class[:, None, None] * self._unit
        # A count also raises its setting's brightness, which lowers the worth of all the others.
        totals = frame.design.totals(worth.mean(axis=1, keepdims=True) * signal)
        worth -= frame.gauge[:, None] * totals
        margins = list(_margins(frame, worth / traces, self._by_class, z))
        if frame.noise is not None:
            # With so few folds, each POVM lacks much of the data, and the one for all is better.
            # What they gain on the shots that they were fitted to says by how much.
            seen = float((own.mean(axis=1, keepdims=True) * signal / traces).sum())
            margins[better > 0] += max(better * (seen - linear), 0.0)
        return Figure.within_range(weights, linear, *margins)


def estimate(
    frame: Frame, povms: Array, folds: Array, priors: Array, objective: Objective = MIN_ERROR
) -> Estimate:
    return judge(HeldOut(frame, povms, folds), objective, priors)


def _margins(frame: Frame, worth: Array, folds: Array, z: float) -> tuple[float, float]:
    """How far `z` deviations reach down and up, from two of (classes, folds, rows).

    A few shots say little about their own variance. So, as in Wilson's interval, each side takes
    the largest variance on the way to its end, along outcome frequencies f·exp(λ·worth).
    """
    design, counts = frame.design, folds.sum(axis=1, keepdims=True)
    shots, mean_worth = design.totals(counts), worth.mean(axis=1, keepdims=True)
    observed = design.shares(counts.clip(0) + PSEUDO_SHOTS * design.shares(frame.trials[:, None]))

    fixed = ~design.timed.repeat(design.lengths)  # elsewhere, the total is itself random
    noise = 0 if frame.noise is None else folds.shape[1] * frame.noise[:, None]

    def variance(values: Array, frequency: Array) -> float:
        spread = values - fixed * design.totals(frequency * values)
        of_counts = shots * frequency + noise
        return float((of_counts * spread**2).sum(axis=(0, 2)).mean())

    def deviation(tilt: float) -> float:
        centred = mean_worth - design.totals(observed * mean_worth)
        frequency = design.shares(observed * np.exp((tilt * centred).clip(-30, 30)))
        # Each fold also helped to fit the other folds' POVMs; a jackknife adds that covariance.
        jackknife = (worth.shape[1] - 1) * variance(worth - mean_worth, frequency)
        return (variance(worth, frequency) + jackknife) ** 0.5

    centre = max(deviation(0), 1e-12)
    tilts = np.linspace(0.25, 1, 4) * z / centre
    below, above = (z * max(centre, *map(deviation, sign * tilts)) for sign in (-1, 1))
    return below, above
