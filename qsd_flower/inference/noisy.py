"""Sums that carry the noise of a private fit, and so may be negative."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.estimation import likeliest_states
from qsd_flower.inference.pooling import Pool
from qsd_flower.inference.sums import Sum
from qsd_flower.quantum.designs import Design

CLEAR = 2.5  # standard deviations of noise, above which a setting counts as measured


def above_the_noise(pool: Pool, sums: Sequence[Sum]) -> tuple[Design, Array, Array]:
    """The design, folds and noise (labels, rows) of the settings that clearly hold shots.

    The noise is the variance of an entry in one fold, with its share of the accidentals'.
    """
    design, folds = pool.design, pool.add([each.folds for each in sums])
    noise = np.zeros(folds.shape[1:])
    for each, rows in zip(sums, pool.rows, strict=True):
        has_accidentals = each.outline.apparatus.background is not None
        noise[:, rows] = each.noise * (1 + has_accidentals / len(folds))
    kept = np.ones(noise.shape, bool) if design.exposure is None else design.exposure > 0
    shots = design.totals(design.signal(folds.sum(axis=0)) * kept)
    kept &= shots > CLEAR * np.sqrt(len(folds) * design.totals(noise * kept))
    if design.background is not None:
        design = replace(design, background=design.background * kept)
    return design, folds * kept, noise * kept


def as_accidentals(design: Design, counts: Array, noise: Array) -> tuple[Design, Array]:
    """Noise of variance v spreads a count as v accidentals would, so both get v more."""
    measured = noise > 0
    exposure = measured * (1.0 if design.exposure is None else design.exposure)
    background = np.zeros(noise.shape) if design.background is None else design.background
    shift = noise + (-background).clip(0)
    shifted = replace(design, exposure=exposure, background=background + shift, whole=None)
    return shifted, (counts + shift).clip(0) * measured


def noisy_states(design: Design, folds: Array, noise: Array) -> Array:
    """As `cross_validation_states`, for `folds` whose entries have the variance `noise`."""
    table, count = folds.sum(axis=0), len(folds)
    shares = np.array([1, *[1 - 1 / count] * count])[:, None, None]
    if design.background is not None:
        design = replace(design, background=shares * design.background)
    tables = np.concatenate([table[None], table - folds])
    return likeliest_states(*as_accidentals(design, tables, shares * count * noise))
