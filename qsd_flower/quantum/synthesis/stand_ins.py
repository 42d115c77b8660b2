"""Problems of minimum error whose best circuits are good starts for another objective."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.synthesis.dilation import NO_PART, restricted, span_of


@dataclass(frozen=True, eq=False)
class StandIn:
    """`weighted` (answers, d, d) in place of prior × state. Its success of 1 is worth `unit`."""

    weighted: Array
    unit: float


def rewarded(rewards: Array, states: Array) -> StandIn:
    """For Σ `rewards` × confusion. A constant for each state changes no measurement's rank."""
    rewards = rewards - rewards.min(axis=1, keepdims=True)
    if (unit := float(rewards.max(axis=1).sum())) == 0:
        rewards, unit = rewards + 1, float(len(rewards))
    return StandIn(np.einsum("kj,kab->jab", rewards / unit, states), unit)


def supported(effects: Array, states: Array) -> StandIn:
    """Rewards each answer for lying in the support of its optimal effect.

    By complementary slackness such a measurement maximises the Lagrangian, even where the
    multipliers are infinite.
    """
    basis = state_span(states)
    values, vectors = np.linalg.eigh(restricted(effects, basis))
    kets = basis @ (vectors * (values > NO_PART)[:, None])
    return StandIn(kets @ dagger(kets) / basis.shape[1], 1.0)


def state_span(states: Array) -> Array:
    """As `span_of`, for states that need not be positive."""
    values, vectors = np.linalg.eigh(states)
    return span_of((vectors * abs(values)[:, None]) @ dagger(vectors))
