"""The paper's protocol as a researcher would script it: plain NumPy over labs and repeats."""

from pathlib import Path

import numpy as np
import pandas as pd


def federate(clients: int, repeats: int, out: Path, seed: int = 0) -> float:
    """Writes `rounds.csv` and `per_round.csv`, and returns the mean final distance."""
    rng, shape = np.random.default_rng(seed), (clients, repeats)
    share = 1 / (1 + np.exp(-rng.normal(0, 4, shape)))
    theta, shots, frames = rng.uniform(0, 2 * np.pi, shape), np.zeros(repeats, int), []

    def wrong(label: np.ndarray, angle: np.ndarray) -> np.ndarray:
        return 1.0 * ((rng.random(shape) < np.sin(angle / 2 + label * np.pi / 4) ** 2) != label)

    for round_ in range(1, 21):
        mean = square = 0.0
        for step in range(1, 6):
            label = rng.random(shape) > share
            gate = wrong(label, theta)
            gradient = (
                gate * (wrong(label, theta + np.pi / 2) - wrong(label, theta - np.pi / 2)) / 2
            )
            shots = shots + (1 + 2 * gate).sum(axis=0).astype(int)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            theta = theta - 0.1 * mean / (1 - 0.9**step) / size
        theta = np.arctan2(np.sin(theta).sum(axis=0), np.cos(theta).sum(axis=0)) % (2 * np.pi)
        distance = np.arccos(np.cos(theta - np.pi / 4))
        scores = {
            "angular_distance": distance,
            "success_probability": 0.5 + np.cos(distance) / 8**0.5,
        }
        index = {"repeat": np.arange(repeats), "round": round_}
        frames.append(pd.DataFrame(index | scores | {"shots": shots, "theta": theta}))
    rounds = pd.concat(frames).sort_values(["repeat", "round"])
    rounds.to_csv(out / "rounds.csv", index=False)
    by_round = rounds.groupby("round")[list(scores)]
    quantiles = by_round.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()
    pd.concat([by_round.agg(["mean", "std"]), quantiles], axis=1).to_csv(out / "per_round.csv")
    return float(distance.mean())
