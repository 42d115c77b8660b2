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
USUAL = 6  # standard deviations, within which a setting may have as many shots as the others


def above_the_noise(pool: Pool, sums: Sequence[Sum], *, faint: bool) -> tuple[Design, Array, Array]:
    """The design, folds and noise (labels, rows) of the settings that clearly hold shots.

    The noise is the variance of an entry in one fold, with its share of the accidentals'.
    With `faint`, bases that the noise may have hidden are kept too. Even counts fill them up to
    one standard deviation of noise, at which the interval takes them to say nothing.
    """
    design, folds = pool.design, pool.add([each.folds for each in sums])
    noise = np.zeros(folds.shape[1:])
    for each, rows in zip(sums, pool.rows, strict=True):
        has_accidentals = each.outline.apparatus.background is not None
        noise[:, rows] = each.noise * (1 + has_accidentals / len(folds))
    kept = np.ones(noise.shape, bool) if design.exposure is None else design.exposure > 0
    shots = design.totals(design.signal(folds.sum(axis=0)) * kept)
    deviation = np.sqrt(len(folds) * design.totals(noise * kept))
    kept &= shots > CLEAR * deviation
    if faint:
        hidden = _may_be_hidden(pool, shots, deviation)
        filling = hidden * (deviation - shots).clip(0) / design.lengths.repeat(design.lengths)
        kept, folds = kept | hidden, folds + filling / len(folds)
    if design.background is not None:
        design = replace(design, background=design.background * kept)
    return design, folds * kept, noise * kept


def _may_be_hidden(pool: Pool, shots: Array, deviation: Array) -> Array:
    """The bases of labels that a sum clearly holds, unless they have clearly less than the rest."""
    hidden = np.zeros(shots.shape, bool)
    for own, rows in zip(pool.labs, pool.rows, strict=True):
        if own.exposure is None:
            each, spread = shots[:, rows], deviation[:, rows]
            mean = each[:, own.starts].mean(axis=1, keepdims=True)
            is_held = mean > CLEAR * spread / np.sqrt(len(own.starts))
            hidden[:, rows] = is_held & (each > mean - USUAL * spread)
    return hidden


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
