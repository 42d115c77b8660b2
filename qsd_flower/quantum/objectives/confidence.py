"""`objective=max_confidence`."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.objective import Objective, Optimum, confusion_of, right_answers


class MaxConfidence(Objective):
    """An answer's confidence is the chance that it is right, once it is given."""

    title: ClassVar[str] = "Confidence"
    has_inconclusive: ClassVar[bool] = True

    def value(self, confusion: Array, priors: Array) -> Array:
        joint = priors[..., None] * confusion[..., :-1]
        confidence = joint.diagonal(axis1=-2, axis2=-1) / joint.sum(axis=-2).clip(1e-300)
        return (priors * confidence).sum(axis=-1)

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> Optimum:
        weighted = priors[..., None, None] * states
        inverse = np.linalg.pinv(weighted.sum(axis=-3, keepdims=True), 1e-10, hermitian=True)
        values, vectors = np.linalg.eig(inverse @ weighted)
        best = np.take_along_axis(vectors, values.real.argmax(-1)[..., None, None], -1)
        effects = best @ best.conj().swapaxes(-1, -2)
        effects /= np.linalg.eigvalsh(effects.sum(axis=-3))[..., -1, None, None, None]
        rest = np.eye(states.shape[-1]) - effects.sum(axis=-3, keepdims=True)
        effects = np.concatenate([effects, rest], axis=-3)
        value = self.value(confusion_of(effects, states), priors)
        return Optimum(effects, value, value, right_answers(priors, effects.shape[-3]))
