"""The paper's protocol as a researcher would script it: plain NumPy over labs and repeats.

python numpy_script.py CLIENTS REPEATS
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # labels, angles → one shot of each


def federate(clients: int, repeats: int, out: Path, measure: Measure | None = None) -> float:
    """Writes `rounds.csv` and `per_round.csv`, and returns the mean final distance."""
    rng, shape = np.random.default_rng(), (clients, repeats)
    share = 1 / (1 + np.exp(-rng.normal(0, 4, shape)))
    theta, shots, frames = rng.uniform(0, 2 * np.pi, shape), np.zeros(repeats, int), []

    def wrong(label: np.ndarray, angle: np.ndarray) -> np.ndarray:
        if measure:
            return measure(label.ravel(), angle.ravel()).reshape(label.shape) != label
        return (rng.random(label.shape) < np.sin(angle / 2 + label * np.pi / 4) ** 2) != label

    for round_ in range(1, 21):
        mean = square = 0.0
        for step in range(1, 6):
            label = rng.random(shape) > share
            gate, gradient = wrong(label, theta), np.zeros(shape)
            shifted = theta[gate] + [[np.pi / 2], [-np.pi / 2]]
            ahead, behind = wrong(np.tile(label[gate], (2, 1)), shifted)
            gradient[gate] = ahead / 2 - behind / 2
            shots = shots + clients + 2 * gate.sum(axis=0)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            theta = theta - 0.1 * mean / (1 - 0.9**step) / size
        theta = np.arctan2(np.sin(theta).sum(axis=0), np.cos(theta).sum(axis=0)) % (2 * np.pi)
        distance = np.arccos(np.cos(theta - np.pi / 4))
        theta = np.broadcast_to(theta, shape)
        scores = {
            "angular_distance": distance,
            "success_probability": 0.5 + np.cos(distance) / 8**0.5,
        }
        index = {"repeat": np.arange(repeats), "round": round_}
        frames.append(pd.DataFrame(index | scores | {"shots": shots, "theta": theta[0]}))
    rounds = pd.concat(frames).sort_values(["repeat", "round"])
    rounds.to_csv(out / "rounds.csv", index=False)
    by_round = rounds.groupby("round")[list(scores)]
    quantiles = by_round.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()
    pd.concat([by_round.agg(["mean", "std"]), quantiles], axis=1).to_csv(out / "per_round.csv")
    return float(distance.mean())


if __name__ == "__main__":
    federate(int(sys.argv[1]), int(sys.argv[2]), Path())
