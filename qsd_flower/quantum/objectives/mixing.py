"""An outer search: the best mixture of measurements that are optimal for some weights."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.objective import Limit, Optimum, confusion_of
from qsd_flower.quantum.optimum import made_positive, optimal_povm, upper_bound


def best_mixture(states: Array, gains: Array, limit: Limit | None) -> Optimum:
    """The highest least Σ `gains[m]` × confusion, within the `limit`."""
    from scipy.optimize import linprog

    weights = limit.weights if limit else 0 * gains[..., 0, :, :]
    most, batch = limit.most if limit else 0.0, states.shape[:-3]
    if batch:
        gains = np.broadcast_to(gains, batch + gains.shape[-3:])
        weights = np.broadcast_to(weights, batch + weights.shape[-2:])
        each = [
            best_mixture(one, gain, Limit("", weight, most))
            for one, gain, weight in zip(states, gains, weights, strict=True)
        ]
        return Optimum(*(np.array([vars(one)[key] for one in each]) for key in vars(each[0])))
    rows, answers = np.concatenate([-gains, weights[None]]), gains.shape[-1]
    found = list(np.eye(answers)[..., None, None] * np.eye(states.shape[-1]))
    bound = 1.0
    for _ in range(60):
        table = np.einsum("mkj,nkj->mn", rows, confusion_of(np.array(found), states))
        best = linprog(
            [0] * len(found) + [-1],
            np.c_[table, [1] * len(gains) + [0]],
            [0] * len(gains) + [most],
            [[1] * len(found) + [0]],
            [1],
        )
        rewards = np.tensordot(best.ineqlin.marginals, rows, 1)
        weighted, added = made_positive(np.einsum("kj,kab->jab", rewards, states))
        found.append(optimal_povm(weighted, gap=1e-7, max_steps=300))
        own = upper_bound(found[-1], weighted) - added - best.ineqlin.marginals[-1] * most
        if (bound := min(bound, own)) + best.fun < 1e-5:
            break
    effects = np.tensordot(best.x[:-1], np.array(found[:-1]), 1)
    return Optimum(effects, np.array(-best.fun), np.array(bound), rewards)
