"""Statistics over independent repeats."""

from typing import Any

import numpy as np

from qsd_flower.arrays import Array


def describe(values: Array, largest: float) -> dict[str, Any]:
    """Of `values` from 0 to `largest`. `ci95` is the mean's interval; `median_ci95` is by ranks."""
    count, mean, ordered = len(values), float(values.mean()), np.sort(values)
    statistics = {"mean": mean, "std": None, "median": float(np.median(ordered)), "ci95": None}
    if count == 1:
        return statistics | {"median_ci95": None}
    low, high = mean_interval(values)
    rank = max(int(count / 2 - 0.98 * count**0.5 - 0.5), 0)
    intervals = {
        "ci95": [max(low, 0.0), min(high, largest)],
        "median_ci95": ordered[[rank, -1 - rank]].tolist(),
    }
    return statistics | {"std": float(values.std(ddof=1)), **intervals}


def mean_interval(values: Array) -> tuple[float, float]:
    """Student's 95% interval, stretched towards a long tail by Hall's (1992) transformation.

    Most repeats end near the optimum and a few far from it, which Student's alone misses.
    """
    from scipy.special import stdtrit

    count, mean, std = len(values), float(values.mean()), float(values.std(ddof=1))
    ends = np.array([1, -1]) * stdtrit(count - 1, 0.975) / count**0.5
    skew = float((((values - mean) / (std or 1)) ** 3).mean())
    if abs(skew) > 1e-6:
        stretched = 3 / skew * (np.cbrt(1 + skew * (ends - skew / (6 * count))) - 1)
        ends = np.array([max(ends[0], stretched[0]), min(ends[1], stretched[1])])
    low, high = (mean - std * ends).tolist()
    return low, high
