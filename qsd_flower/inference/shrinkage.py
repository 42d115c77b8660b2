"""A lab's states, moved towards the pooled ones as far as its counts say that they are alike."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.inference.estimation import training_tables
from qsd_flower.inference.support import Frame


def shrink(
    frame: Frame, folds: Array, own: Array, pooled: Array, pooled_folds: Array
) -> tuple[Array, Array]:
    """The states (1 − w) `own` + w `pooled`, and the weights w: (1 + folds,).

    States are (1 + folds, labels, d, d), from all shots and then all but each fold's; so is each w.
    What the lab's `frame` leaves open, such as a label or a basis, stays as it is pooled.
    """
    held = frame.has_traces
    weights = _weights(frame, folds, own, pooled, pooled_folds, held)
    difference = (own - pooled) * held[:, None, None]
    partial = np.flatnonzero(held & ~frame.complete)
    for label in partial:
        difference[:, label] = frame.map.project(difference[:, label])[label]
    states = pooled + (1 - weights)[:, None, None, None] * difference
    states[:, partial] = _without_negative_part(states[:, partial])
    return states, weights


def _weights(
    frame: Frame, folds: Array, own: Array, pooled: Array, pooled_folds: Array, held: Array
) -> Array:
    """w = min(1, E / G), the James–Stein weight.

    G is twice the log-likelihood that the lab's own states gain over the pooled ones on its counts.
    If labs are alike, its mean is E = Σ_labels parameters × (1 − the lab's share of the shots).
    """
    design, tables = training_tables(frame.design, folds)
    near, far = (design.means(tables, states).clip(1e-12) for states in (own, pooled))
    gained = 2 * (tables * np.log(near / far) - near + far).sum(axis=-1) @ held
    all_shots = pooled_folds.sum(axis=-1)
    all_shots = all_shots.sum(axis=0) - np.pad(all_shots, ((1, 0), (0, 0)))
    others = (1 - tables.sum(axis=-1) / all_shots.clip(1e-12)).clip(0)
    by_chance = (others @ ((frame.map.ranks - 1) * held)).clip(1e-12)
    return by_chance / np.maximum(gained, by_chance)


def _without_negative_part(states: Array) -> Array:
    values, vectors = np.linalg.eigh(states)
    values = values.clip(0) / values.clip(0).sum(axis=-1, keepdims=True)
    return vectors * values[..., None, :] @ dagger(vectors)
