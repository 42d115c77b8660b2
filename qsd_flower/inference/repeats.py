"""Statistics over independent repeats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qsd_flower.arrays import Array


def describe(scores: Array, largest: float, least: float = 0.0) -> dict[str, Any]:
    """Of the last round of `scores` (rounds, repeats), which lie from `least` to `largest`.

    `ci95` is the mean's interval, and `median_ci95` is by ranks.
    """
    values, lately = scores[-1], scores[len(scores) // 2 :]
    count, mean, ordered = len(values), float(values.mean()), np.sort(values)
    statistics = {"mean": mean, "std": None, "median": float(np.median(ordered)), "ci95": None}
    if count == 1:
        return statistics | {"median_ci95": None}
    low, high = mean_interval(values, [lately.min(), lately.max()])
    rank = max(int(count / 2 - 0.98 * count**0.5 - 0.5), 0)
    intervals = {
        "ci95": [max(low, least), min(high, largest)],
        "median_ci95": ordered[[rank, -1 - rank]].tolist(),
    }
    return statistics | {"std": float(values.std(ddof=1)), **intervals}


def mean_interval(values: Array, stragglers: Sequence[float] = ()) -> tuple[float, float]:
    """Student's 95% interval, stretched towards a long tail by Hall's (1992) transformation.

    A few repeats in a hundred may end far from the rest, and fifty can miss them all. So it also
    holds Student's intervals for one more repeat, at each of the `stragglers`.
    """
    ends = [_interval(values, skewed=True), _interval(values, skewed=False)]
    ends += [_interval(np.append(values, one), skewed=False) for one in stragglers]
    return float(np.min(ends)), float(np.max(ends))


def _interval(values: Array, *, skewed: bool) -> Array:
    from scipy.special import stdtrit

    count, mean, std = len(values), values.mean(), values.std(ddof=1)
    ends = np.array([1, -1]) * stdtrit(count - 1, 0.975) / count**0.5
    if skewed and abs(skew := (((values - mean) / (std or 1)) ** 3).mean()) > 1e-6:
        ends = 3 / skew * (np.cbrt(1 + skew * (ends - skew / (6 * count))) - 1)
    return mean - std * ends
