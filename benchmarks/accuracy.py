"""Measures how close `balanced` and `tomography` come, and prints Markdown tables.

python benchmarks/accuracy.py [SEED]
"""

import contextlib
import sys
import tempfile

import numpy as np

import qsd_flower
from qsd_flower.store.experiment import find_experiments
from qsd_flower.store.results import RunResult

SEED = int(sys.argv[1]) if sys.argv[1:] else 0
METHODS = ("balanced", "tomography")


def run(**settings: object) -> RunResult:
    return qsd_flower.run(**{"device": "numpy", "repeats": 2000, "seed": SEED} | settings)


def table(*header: str) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def over_bound(result: RunResult) -> float:
    return result.angular_distance.mean / result.shot_noise_bound


def papers_problem() -> None:
    table("Mean distance in radians (and over the bound)", "p = 0", "p = 0.5")
    for name, settings in {
        "`local`, `two_shot`": {"method": {"name": "local", "gradient": "two_shot"}},
        "`fedavg`, `two_shot`": {"method.gradient": "two_shot"},
        "`balanced prior=observed`": {"method": "balanced", "prior": "observed"},
        "`tomography prior=observed`": {"method": "tomography", "prior": "observed"},
        **{f"`{method}`": {"method": method} for method in METHODS},
    }.items():
        results = [run(**settings, noise={"p": p}, repeats=10_000) for p in (0, 0.5)]
        row(name, *(f"{one.angular_distance.mean:.4f} ({over_bound(one):.2f}x)" for one in results))
    row("Shot-noise bound", *(f"{one.shot_noise_bound:.4f}" for one in results))


def other_pairs() -> None:
    rng = np.random.default_rng(SEED)
    table("Angle between the states", "Problems", *(f"`{name}`: median, worst" for name in METHODS))
    for low, high, count in [(0.6, np.pi, 40), (0.2, 0.6, 20)]:
        ratios = []
        while len(ratios) < count:
            first, apart, prior = rng.uniform([0, low, 0.3], [2 * np.pi, high, 0.8])
            settings = {
                "problem": [[np.cos(t / 2), np.sin(t / 2)] for t in (first, first + apart)],
                "problem.priors": [prior, 1 - prior],
                "ansatz": "ry",
                "clients": int(np.exp(rng.uniform(np.log(5), np.log(51)))),
                "noise.p": rng.choice([0, rng.uniform(0, 0.5)]),
            }
            results = [run(**settings, method=method) for method in METHODS]
            if results[0].shot_noise_bound < 0.1:
                ratios.append([over_bound(result) for result in results])
        spreads = [f"{np.median(own):.2f}x, {max(own):.2f}x" for own in np.transpose(ratios)]
        row(f"{low} to {high:.1f} rad", count, *spreads)
    for apart in (0.5, 0.3):
        hard = {"problem": "two_states", "problem.angle": apart}
        row(
            f"{apart} rad, equal priors, p = 0",
            1,
            *(f"{over_bound(run(**hard, method=m)):.2f}x" for m in METHODS),
        )


def against_published() -> None:
    def gains(study: str, **changes: object) -> list[float]:
        """The published excess error over ours, for each federated case."""
        found = []
        for case in find_experiments([study])[study].cases():
            if case.settings["method"] == "fedavg":
                kept = {key: value for key, value in case.settings.items() if "method" not in key}
                result = run(**kept | changes | {"repeats": 2000})
                best = result.optimal_success
                found.append((best - case.published) / (best - result.success_probability.mean))
        return found

    table("Published excess error over ours", "Ratios")
    extended = gains("extended", method="tomography")
    mean = np.exp(np.log(extended).mean())
    row(
        "Extended table, `tomography`",
        f"{mean:.1f}x in geometric mean, {min(extended):.1f}x at least",
    )
    for name, method in {
        "`balanced`, 24 shots a sample": "balanced",
        "`tomography`, 24 shots a sample": {"name": "tomography", "shots": 24},
        "`tomography`, 1 shot a sample": {"name": "tomography", "shots": 1},
    }.items():
        row(
            f"Trine and `bell_pair`, {name}",
            ", ".join(f"{gain:.1f}x" for gain in gains("larger", method=method)),
        )


def faulty_labs() -> None:
    table("`method.average`", "No fault", "2 labs flip labels", "2 labs are 1 rad off")
    for average in ("mean", "median", "trimmed"):
        faults = [{"labs": 0}, {"labs": 2}, {"labs": 2, "kind": "miscalibrated"}]
        results = [
            run(method={"average": average}, sigma=0, faults=one, repeats=5000) for one in faults
        ]
        clean, *faulty = (result.angular_distance.mean for result in results)
        row(f"`{average}`", f"{clean:.3f}", *(f"{one:.3f} ({one / clean:.1f}x)" for one in faulty))


if __name__ == "__main__":
    for section in (papers_problem, other_pairs, against_published, faulty_labs):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            section()
