"""Tunes the fields of `balanced` on random problems, and measures what each mechanism is worth.

python benchmarks/tune_balanced.py search                    # on the tuning set
python benchmarks/tune_balanced.py ablate --set validation   # to decide what to keep
python benchmarks/tune_balanced.py ablate                    # on the held-out set, to report
python benchmarks/tune_balanced.py compare memory=0.8 lr=0.1,server_lr=2

A cost is the rise in the geometric mean, over problems, of the excess error: the best success that
the circuit can reach, minus the mean success. Every variant of a problem has the same seed.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import build
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.errors import InputError
from qsd_flower.federation.runtime import Labs
from qsd_flower.learning.methods.balanced import Balanced
from qsd_flower.quantum.reach import best_success
from qsd_flower.simulation.evaluator import Scores

Fields = Mapping[str, Any]
SETS = ("tuning", "validation", "held-out")
FAMILIES = ("one angle", "rotation", "trine-like", "two qubits")
REMOVALS: dict[str, Fields] = {
    "local steps": {"lr": 1e-9},
    "local_decay": {"local_decay": 0},
    "local_growth": {"local_growth": 1},
    "server_decay": {"server_decay": 0},
    "steady_tick": {"steady_tick": 1},
    "memory": {"memory": 0},
    "left_behind": {"left_behind": 1e6},
    "burn_in": {"burn_in": 0},
}


def real_kets(angles: Array) -> Array:
    return np.stack([np.cos(angles / 2), np.sin(angles / 2)], axis=1)


def random_kets(count: int, dimension: int, rng: np.random.Generator) -> Array:
    kets = rng.normal(size=(count, dimension, 2)) @ [1, 1j]
    return kets / np.linalg.norm(kets, axis=1, keepdims=True)


def draw_states(family: str, rng: np.random.Generator) -> tuple[Array, str]:
    """Kets (classes, dimension), and the ansatz that measures them."""
    first = rng.uniform(0, 2 * np.pi)
    if family == "one angle":
        return real_kets(first + np.array([0, rng.uniform(0.3, np.pi)])), "ry"
    if family == "rotation":
        return random_kets(2, 2, rng), "rotation"
    if family == "trine-like":
        return real_kets(first + rng.normal(np.arange(3) * 2 * np.pi / 3, 0.3)), "real_layered"
    return random_kets(int(rng.integers(2, 5)), 4, rng), "layered"


def draw_settings(family: str, rng: np.random.Generator) -> dict[str, Any]:
    kets, ansatz = draw_states(family, rng)
    weights = rng.uniform(1, 3, len(kets))
    clients, rounds, steps = np.exp(rng.uniform(np.log([3, 5, 4]), np.log([51, 21, 31])))
    return {
        "problem": kets.tolist(),
        "problem.priors": (weights / weights.sum()).tolist(),
        "ansatz": ansatz,
        "noise.p": float(rng.choice([0, rng.uniform(0, 0.5)])),
        "sigma": rng.uniform(0, 4),
        "clients": int(clients),
        "sync_every": int(steps),
        "samples": int(rounds) * int(steps),
        "seed": int(rng.integers(2**31)),
    }


class Trial:
    """One random problem, to be trained with any fields."""

    def __init__(self, family: str, rng: np.random.Generator, repeats: int) -> None:
        self.family = family
        given = draw_settings(family, rng) | {"method": "balanced", "device": "numpy"}
        self.settings = resolve(gather((), given | {"repeats": repeats}, config=None))
        job = self.settings.job
        self.best = best_success(job.task.circuit, job.scored_ensemble.weighted)

    def log_excess(self, fields: Fields) -> float:
        job, runtime = self.settings.job, self.settings.runtime
        job = msgspec.structs.replace(job, method={**job.method, **fields})
        scores: list[Scores] = []
        with tempfile.TemporaryDirectory() as scratch:
            runtime.train(job.order(runtime.patience(), Path(scratch)), Labs(), scores.append)
        return float(np.log(self.best - scores[-1].success_probability.mean()))


def draw_trials(name: str, seed: int, each: int, repeats: int) -> list[Trial]:
    """`each` problems of every family. Sets share no stream, and a larger set extends a smaller."""
    streams = [(family, [seed, SETS.index(name), index]) for index, family in enumerate(FAMILIES)]
    return [
        Trial(family, np.random.default_rng([*stream, number]), repeats)
        for family, stream in streams
        for number in range(each)
    ]


def log_excesses(trials: Sequence[Trial], fields: Fields) -> Array:
    return np.array([trial.log_excess(fields) for trial in trials])


def cost(log_ratios: Array) -> str:
    """The geometric mean's rise, with its standard error over problems."""
    ratio = np.exp(log_ratios.mean())
    error = ratio * log_ratios.std(ddof=1) / np.sqrt(len(log_ratios))
    return f"{ratio - 1:+.1%} ± {error:.1%}"


def compare(trials: Sequence[Trial], variants: Mapping[str, Fields]) -> None:
    base, families = log_excesses(trials, {}), np.array([trial.family for trial in trials])
    print(f"Excess error with the defaults: {np.exp(base.mean()):.5f}\n")
    print(f"| Change | all | {' | '.join(FAMILIES)} |\n|{'---|' * (len(FAMILIES) + 2)}")
    for name, fields in variants.items():
        change = log_excesses(trials, fields) - base
        cells = [cost(change), *(cost(change[families == family]) for family in FAMILIES)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def search(trials: Sequence[Trial], passes: int) -> dict[str, Any]:
    """Scale one field at a time, by a factor that shrinks with each pass. Returns the changes."""
    spec = trials[0].settings.job.method
    names = [name for name in spec if isinstance(spec[name], int | float) and name != "shots"]
    best: dict[str, Any] = {}
    start = lowest = log_excesses(trials, best).mean()
    for factor in 1.5 ** (1 / np.arange(1, passes + 1)):
        for name in names:
            old = best.get(name, spec[name])
            for scaled in (old * factor, old / factor):
                value = round(scaled) if isinstance(old, int) else float(f"{scaled:.3g}")
                try:
                    build(spec | {name: value}, Balanced, "method")
                except InputError:  # out of the field's range
                    continue
                if (score := log_excesses(trials, best | {name: value}).mean()) < lowest:
                    best[name], lowest = value, score
                    print(f"{name}={value}: {np.expm1(lowest - start):+.1%}", flush=True)
                    break
    return best


def parse_fields(text: str) -> Fields:
    return dict(word.partition("=")[::2] for word in text.split(","))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["search", "ablate", "compare"])
    parser.add_argument("variants", nargs="*", help="for compare: FIELD=VALUE[,FIELD=VALUE...]")
    parser.add_argument("--set", choices=SETS[1:], default="held-out", help="not for search")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems", type=int, default=20, help="of each family")
    parser.add_argument("--repeats", type=int, default=64)
    parser.add_argument("--passes", type=int, default=2, help="for search")
    args = parser.parse_args()
    if args.problems < 2:
        parser.error(f"--problems: a standard error needs 2 or more, got {args.problems}")
    if bool(args.variants) != (args.action == "compare"):
        parser.error("compare needs variants, and the other actions take none")
    name = "tuning" if args.action == "search" else args.set
    trials = draw_trials(name, args.seed, args.problems, args.repeats)
    print(f"{len(trials)} {name} problems, seed {args.seed}, {args.repeats} repeats each")
    if args.action == "search":
        found = ",".join(f"{key}={value}" for key, value in search(trials, args.passes).items())
        print(f"Check with: compare {found} --set validation" if found else "No gain was found.")
    elif args.action == "ablate":
        compare(trials, {f"without {name}": fields for name, fields in REMOVALS.items()})
    else:
        compare(trials, {text: parse_fields(text) for text in args.variants})


if __name__ == "__main__":
    main()
