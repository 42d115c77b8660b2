"""The time of each feature on a small and a large job, in Python and as a whole command."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import numpy_script
from measure import Row, against, command, duration, seconds

import qsd_flower

SLACK = 1.5  # by which time may outgrow the job, for the noise of one try
FOLDERS = (f"out-{number}" for number in count())
# The words of a run, and the setting that grows from the first size to the second.
RUNS = [
    ("objective=error_limit objective.limit=0.04", "repeats", 20, 200),
    ("objective=minimax", "repeats", 100, 2000),
    ("method=tomography privacy.epsilon=2", "repeats", 100, 2000),
    ("method=tomography dirichlet=0.5 dropout=0.2", "clients", 10, 1000),
    ("method=balanced", "clients", 10, 1000),
    ("method=central", "repeats", 20, 400),
    ("method=personal", "clients", 10, 200),
    ("method=personal problem=bell repeats=5 samples=20", "clients", 5, 50),
]


def growth(case: str, sizes: tuple[int, int], times: list[float], cli: tuple[float, float]) -> Row:
    figures = f"{duration(times[0])} → {duration(times[1])}; "
    figures += f"CLI {duration(cli[0])}, {cli[1]:,.0f} MB"
    is_linear = times[1] / times[0] <= SLACK * sizes[1] / sizes[0]
    return Row(f"{case} {sizes[0]:,} → {sizes[1]:,}", figures, "linear at most", is_linear)


def run(*words: str) -> object:
    return qsd_flower.run("device=numpy", *words, out=next(FOLDERS))


def runs(rng: np.random.Generator) -> Iterator[Row]:
    seed = f"seed={rng.integers(1 << 30)}"
    for text, key, *sizes in RUNS:
        small, large = ([*text.split(), seed, f"{key}={size}"] for size in sizes)
        times = [seconds(partial(run, *words)) for words in (small, large)]
        cli = command("run", "device=numpy", *large)
        yield growth(f"`run {text}`, `{key}`", tuple(sizes), times, cli)


def baselines(rng: np.random.Generator) -> Iterator[Row]:
    """The script runs FedAvg with gated shots, which is no more work than any of these."""
    words = ["clients=4000", f"seed={rng.integers(1 << 30)}"]
    script = seconds(partial(numpy_script.federate, 4000, 50, Path()), 2)
    for name in ("fedprox", "scaffold", "fedadam"):
        ours = seconds(partial(run, f"method={name}", *words))
        case = f"`run method={name} clients=4000`, against the NumPy script of `fedavg`"
        yield against(case, script, ours)


def fits(random_states: Callable, counts_file: Callable) -> Iterator[Row]:
    states = random_states(3, 2)
    files = [counts_file(f"lab-{lab}.csv", states, 300, row_per_shot=False) for lab in range(100)]
    for words, sizes in [
        ([], (5, 100)),
        (["objective=minimax"], (2, 10)),
        (["objective=error_limit", "objective.limit=0.15"], (2, 10)),
        (["privacy.epsilon=2", "labels=[s0,s1,s2]"], (5, 100)),
    ]:
        times = [seconds(partial(qsd_flower.fit, files[:size], overrides=words)) for size in sizes]
        cli = command("fit", *files[: sizes[1]], *words)
        yield growth(f"`{' '.join(['fit', *words[:1]])}`, labs", sizes, times, cli)


def circuits(random_states: Callable, ensemble_file: Callable) -> Iterator[Row]:
    words = ["objective=error_limit", "objective.limit=0.08"]

    def timed(case: str, work: Callable[[], object], *line: object) -> Row:
        python, (cli, peak) = seconds(work), command(*line)
        return Row(case, f"{duration(python)}; CLI {duration(cli)}, {peak:,.0f} MB")

    for size in (32, 2):
        file, out = ensemble_file(random_states(2, size, size // 2)), next(FOLDERS)
        solve = partial(qsd_flower.solve, file, *words, out=out)
        case = f"`solve objective=error_limit --out`, 2 × {size}"
        yield timed(case, solve, "solve", file, *words, "--out", next(FOLDERS))
    yield timed(
        "`compile --backend fake_manila --max-cx 4` of the last",
        partial(qsd_flower.compile, out, backend="fake_manila", max_cx=4),
        *("compile", out, "--backend", "fake_manila", "--max-cx", 4),
    )


def features(
    random_states: Callable,
    ensemble_file: Callable,
    counts_file: Callable,
    rng: np.random.Generator,
) -> Iterator[Row]:
    run("repeats=2")  # the imports
    yield from runs(rng)
    yield from baselines(rng)
    yield from fits(random_states, counts_file)
    yield from circuits(random_states, ensemble_file)
