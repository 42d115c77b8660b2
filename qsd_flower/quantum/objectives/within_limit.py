"""The highest Σ `gains` × confusion, with Σ `weights` × confusion `most` at most.

Each solver takes a batch. The last answer is the safe one: it gains nothing, and is no mistake.
"""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.constrained import roof_bound, solve_program, traces
from qsd_flower.quantum.objectives.iteration import iterate
from qsd_flower.quantum.objectives.objective import Optimum, weighted_states
from qsd_flower.quantum.objectives.subspaces import PENALTY, best_in_subspaces, positive_part
from qsd_flower.quantum.optimum import success_probability, upper_bound

# A direction with fewer mistakes than this is free of them.
ROUNDING = 1e-13


def without_mistakes(states: Array, gains: Array, weights: Array, gap: float) -> Optimum:
    """Each effect lies in the kernel of the states that it would be wrong for."""
    wronged = weighted_states(np.sign(weights[..., :-1]), positive_part(states))
    values, vectors = np.linalg.eigh(wronged)
    operators = weighted_states(gains[..., :-1], states)
    allowed = (values < ROUNDING) & (gains[..., :-1, None].max(axis=1) > 0)
    effects, bound = best_in_subspaces(vectors, allowed, operators, gap)
    value = success_probability(effects[:, :-1], operators)
    return Optimum(effects, value, np.maximum(bound, value), gains - PENALTY * weights)


def by_iteration(states: Array, gains: Array, weights: Array, most: Array, gap: float) -> Optimum:
    operators, loads = weighted_states(gains, states), weighted_states(weights, states)
    worst, limit = weighted_states(weights.max(axis=-1, keepdims=True), states), most[:, None]
    total = np.einsum("bjxx->bj", worst).real

    def steer(avoided: Array, logs: Array) -> tuple[Array, Array]:
        mistakes = total - avoided.sum(axis=-1, keepdims=True)
        over = ((mistakes - limit) / np.sqrt(limit * np.maximum(mistakes, limit))).clip(-1, 1)
        return np.exp((logs + 2 * over).clip(-40, 40)), logs + over / 2

    def certify(effects: Array, prices: Array) -> Optimum:
        price = prices[:, :1, None]
        bound = upper_bound(effects, operators - price[..., None] * loads) + prices[:, 0] * most
        effects = _brought_within(effects, _always_safe(effects), loads, most)
        value = success_probability(effects, operators)
        return Optimum(effects, value, np.maximum(bound, value), gains - price * weights)

    return iterate(operators, worst - loads, steer, certify, gap)


def by_interior(states: Array, gains: Array, weights: Array, most: Array, gap: float) -> Optimum:
    operators, loads = weighted_states(gains, states), weighted_states(weights, states)
    members = np.ones((1, gains.shape[-1]))
    effects, roof, price = solve_program(operators, loads, members, most[:, None], gap)
    safe = _always_safe(effects)
    # Under a tiny limit, even rounding is a large share of it, and needs a better refuge.
    if (far := success_probability(effects, loads) > most * (1 + gap)).any():
        safe[far] = without_mistakes(states[far], gains[far], weights[far], gap).effects
    effects = _brought_within(effects, safe, loads, most)
    value, rewards = success_probability(effects, operators), gains - price[..., None] * weights
    bound = roof_bound(roof, rewards, states) + price[:, 0] * most
    return Optimum(effects, value, np.maximum(bound, value), rewards)


def _always_safe(like: Array) -> Array:
    effects = np.zeros(like.shape, complex)
    effects[:, -1] = np.eye(like.shape[-1])
    return effects


def _brought_within(effects: Array, safe: Array, loads: Array, most: Array) -> Array:
    """`effects`, mixed with as little of the `safe` ones as meets the limit."""
    mistakes = traces(loads, effects).sum(axis=1)
    return safe + (most / np.maximum(mistakes, most))[:, None, None, None] * (effects - safe)
