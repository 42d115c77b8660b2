"""`method=tomography` for the `ry` circuit, with an objective that is not linear."""

from functools import partial

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.margin import ONE_SIDED_Z95, cautious_effects
from qsd_flower.learning.methods.method import Learned, Replies, State, Task
from qsd_flower.learning.methods.planar_tomography import PlanarTomography, Shooting, inverse
from qsd_flower.quantum.bloch import bloch_vector, ry_angle

GAP = 1e-5
ACROSS_EVERY = 4  # rounds
SHARP = 1 - 1e-3  # an effect with a Bloch vector this long is taken for a projector
X_AND_Z = np.array([[[0, 1], [1, 0]], [[1, 0], [0, -1]]])


class PlanarObjectives(PlanarTomography):
    """The same estimates, and the best real POVM for them.

    These objectives turn on each label's own chances, which shots along the effects' axes tell
    best. So most rounds measure along them, and a few across.
    """

    def _decide(self, task: Task, state: State, shooting: Shooting, replies: Replies) -> State:
        squared, outer = shooting.precision**2, shooting.outer
        # Noise enters by two totals, and by the estimate of their shots.
        noise = 3 * replies.noise_variance * squared @ outer
        moments = np.einsum("rks,rsi,rsj->rkij", squared * shooting.shots.clip(0), outer, outer)
        new = {
            "moments": state.get("moments", 0) + moments,
            "noise": state.get("noise", 0) + noise,
            "rounds": np.array(state.get("rounds", 0) + 1),
            "priors": shooting.priors.copy(),
        }
        vectors, margin = state["vectors"], partial(_margin, state | new)
        effects = cautious_effects(task.objective, _states(vectors), new["priors"], margin, GAP)
        # An effect that is 0 has no axis, and takes that between the states.
        axes = bloch_vector(effects[:, :2])[..., ::2] + 1e-6 * (vectors - vectors[:, ::-1])
        angles = ry_angle(axes[..., 0], axes[..., 1])
        across = np.pi / 2 * (new["rounds"] % ACROSS_EVERY == ACROSS_EVERY - 1)
        settings = (angles + across).astype(np.float32)
        return new | {"settings": settings, "effects": effects.real, "theta": angles[:, 0]}

    def learned(self, task: Task, state: State) -> Learned:
        effects = state["effects"]
        lengths = np.linalg.norm(bloch_vector(effects[:, 0]), axis=-1)
        has_limit = task.objective.limit_for(state["priors"]) is not None
        if task.answers == 2 and lengths.min() > SHARP and not has_limit:
            return super().learned(task, state)
        return Learned(povm=effects, states=_states(state["vectors"]), priors=state["priors"])


def _states(vectors: Array) -> Array:
    """(..., 2) → (..., 2, 2)."""
    return (np.eye(2) + np.tensordot(vectors, X_AND_Z, 1)).astype(complex) / 2


def _margin(state: State, operators: Array) -> Array:
    """By the sandwich variance of the least squares, taken at the interval's end as Wilson's is.

    A shot along the unit vector a has the variance aᵀ(1 − r rᵀ)a, for the Bloch vector r.
    """
    slope, covariance = bloch_vector(operators)[..., ::2] / 2, inverse(state["information"])
    pull = np.einsum("rkij,rkj->rki", covariance, slope)
    pulls = (pull[..., None] * pull[..., None, :]).reshape(*pull.shape[:2], 4)
    # What the fit's own prior, which alone speaks for an unseen class, leaves open.
    fixed = (pulls * state["noise"]).sum(axis=(1, 2)) + (pull**2).sum(axis=(1, 2))
    direction = pull / (pull * slope).sum(axis=(1, 2), keepdims=True).clip(1e-300)
    # A fit that was cut at the pure states errs to the mixed side, and the free one does not.
    free = np.einsum("rkij,rkj->rki", covariance, state["signal"])
    margin = np.zeros(len(slope))
    for _ in range(4):
        vectors = free + margin[:, None, None] * direction
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1)
        spread = (np.eye(2) - vectors[..., None] * vectors[..., None, :]).reshape(pulls.shape)
        variance = np.einsum("rki,rkij,rkj->r", pulls, state["moments"], spread)
        margin = ONE_SIDED_Z95 * np.sqrt(fixed + variance.clip(0))
    return (margin + (slope * (free - state["vectors"])).sum(axis=(1, 2))).clip(0)
