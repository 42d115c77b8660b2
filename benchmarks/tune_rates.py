"""Tunes the gradient baselines by a grid search, for conf/method/ and the study `baselines`.

python benchmarks/tune_rates.py [METHOD ...]

The problems have the default job's budget, but neither its states nor its seed. The best settings
have the least geometric mean, over problems, of the excess error.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.federation.runtime import Labs
from qsd_flower.quantum.reach import best_success
from qsd_flower.simulation.evaluator import Scores

RATES = [0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6]
GRIDS: dict[str, dict[str, list[Any]]] = {
    "local": {"optimizer": ["adam", "sgd"], "lr": RATES},
    "fedavg": {"optimizer": ["adam", "sgd"], "lr": RATES},
    "central": {"optimizer": ["adam", "sgd"], "lr": RATES},
    "fedprox": {"lr": RATES[2:], "mu": [0.001, 0.01, 0.1, 1.0]},
    "scaffold": {"lr": RATES[2:], "server_lr": [0.25, 0.5, 1.0, 2.0, 4.0]},
    "fedadam": {"lr": [0.03, 0.1, 0.3, 1.0], "server_lr": RATES[2:6], "beta_1": [0.0, 0.5, 0.9]},
}
# The angle between the two Bloch vectors, sigma and noise.p.
PROBLEMS = [(1.2, 0.5, 0.0), (1.9, 1.5, 0.3), (1.4, 3.0, 0.1)]
FIRST_SEED, REPEATS = 1000, 500


class Trial:
    def __init__(self, method: str, number: int) -> None:
        angle, sigma, p = PROBLEMS[number]
        kets = [[1.0, 0.0], [float(np.cos(angle / 2)), float(np.sin(angle / 2))]]
        words = [f"method={method}", "method.gradient=two_shot", "ansatz=ry", "device=numpy"]
        given = {"problem": kets, "sigma": sigma, "noise.p": p, "seed": FIRST_SEED + number}
        self.settings = resolve(gather(words, given | {"repeats": REPEATS}))
        job = self.settings.job
        self.best = best_success(job.task.circuit, job.scored_ensemble.weighted)

    def excess(self, fields: dict[str, Any]) -> float:
        job, runtime = self.settings.job, self.settings.runtime
        job = msgspec.structs.replace(job, method=job.method | fields)
        scores: list[Scores] = []
        with tempfile.TemporaryDirectory() as scratch:
            runtime.train(job.order(runtime.patience(), Path(scratch)), Labs(), scores.append)
        return float(self.best - scores[-1].success_probability.mean())


def tune(method: str) -> None:
    trials, grid = [Trial(method, number) for number in range(len(PROBLEMS))], GRIDS[method]
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    excess = np.exp(np.log([[trial.excess(one) for trial in trials] for one in points]).mean(1))
    for index in excess.argsort()[:3]:
        print(f"{method:9}{excess[index]:.5f}  {points[index]}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or GRIDS:
        tune(name)
