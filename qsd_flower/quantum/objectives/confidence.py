"""`objective=max_confidence`."""

from functools import partial
from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.objectives.objective import Objective, Optimum, confusion_of, right_answers
from qsd_flower.quantum.objectives.span import in_span
from qsd_flower.quantum.objectives.subspaces import (
    PENALTY,
    best_in_subspaces,
    positive_part,
    with_inconclusive,
)

NEVER = 1e-14  # an answer this rare is rounding
UNREACHED = 1e-11  # so is a direction in which the mean state is this small
TIED = 1e-7  # confidences this close are equal
KEPT = 1e-6  # the share of shots that keeps every answer in use


class MaxConfidence(Objective):
    """An answer's confidence is the chance that it is right, once it is given.

    The value averages the confidences with the priors. An answer that is never given counts as a
    blind guess, whose confidence is its prior.
    """

    title: ClassVar[str] = "Confidence"
    has_inconclusive: ClassVar[bool] = True

    def value(self, confusion: Array, priors: Array) -> Array:
        joint = priors[..., None] * confusion[..., :-1].clip(0)
        given = joint.sum(axis=-2)
        confidence = joint.diagonal(axis1=-2, axis2=-1) / given.clip(NEVER)
        return (priors * np.where(given > NEVER, confidence, priors)).sum(axis=-1)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        """Of the measurements with the highest confidences, the least often inconclusive."""
        return in_span(partial(self._solve, gap=gap), positive_part(states), priors[..., None])

    def _solve(self, states: Array, column: Array, gap: float) -> Optimum:
        priors, weighted = column[..., 0], column[..., None] * states
        mean, classes = weighted.sum(axis=1, keepdims=True), states.shape[1]
        highest, vectors, allowed = _surest_directions(weighted, mean)
        effects = best_in_subspaces(vectors, allowed, mean, gap)[0][:, :-1]
        surest = vectors[..., :1] * allowed[..., :1, None]
        effects = with_inconclusive((1 - KEPT) * effects + KEPT / classes * surest @ dagger(surest))
        value = self.value(confusion_of(effects, states), priors)
        rewards = PENALTY * right_answers(priors, classes + 1)
        rewards[..., :-1] += column * (1 - PENALTY * highest[:, None])
        return Optimum(effects, value, np.maximum((priors * highest).sum(axis=-1), value), rewards)


def _surest_directions(weighted: Array, mean: Array) -> tuple[Array, Array, Array]:
    """The top eigenvalue of ρ^(−½) σ_k ρ^(−½), and orthonormal columns, of which some reach it."""
    values, vectors = np.linalg.eigh(mean)
    whiten = vectors * ((values > UNREACHED) / np.sqrt(values.clip(UNREACHED)))[..., None, :]
    values, vectors = np.linalg.eigh(dagger(whiten) @ weighted @ whiten)
    values, highest = values[..., ::-1], values[..., -1:]
    allowed = (values >= highest * (1 - TIED)) & (highest > 0)
    return highest[..., 0].clip(0, 1), np.linalg.qr(whiten @ vectors[..., ::-1])[0], allowed
