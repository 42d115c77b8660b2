"""Times every feature beside its baseline, and prints a Markdown table.

python benchmarks/speed.py [SECTION ...]
"""

import contextlib
import inspect
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import numpy_script
import secure_sums
import stock_flower
from measure import Row, against, command, duration, hardware, seconds
from qiskit.quantum_info import random_density_matrix
from server import server

import qsd_flower
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.deploy.simulation import private_ray
from qsd_flower.federation.runtime import Labs
from qsd_flower.inference.readers.labs import load_counts
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.paulis import basis_names

RNG = np.random.default_rng()  # fresh inputs every time, so nothing can be tuned to them


def random_states(count: int, dimension: int, rank: int | None = None) -> list[np.ndarray]:
    return [random_density_matrix(dimension, rank, seed=RNG).data for _ in range(count)]


def ensemble_file(states: list[np.ndarray], priors: np.ndarray | None = None) -> Path:
    path = Path(f"{len(states)}-states-of-{len(states[0])}.json")
    path.write_text(json.dumps({"states": make_ensemble(states, priors).to_entries()}))
    return path


def paper() -> Iterator[Row]:
    """Time per training step. The baseline is the same protocol with one Aer job per shot."""
    for words, p, repeats, target in [
        ("device=aer", 0, 50, 15),
        ("device=aer", 0.5, 50, 15),
        ("device=numpy", 0, 10_000, 3000),
    ]:
        settings = [words, f"noise.p={p}", f"repeats={repeats}"]
        baseline = seconds(partial(baselines.stock_federation, p), 3) / 1000
        python = seconds(partial(qsd_flower.run, *settings), 3) / (1000 * repeats)
        cli, megabytes = command("run", *settings, tries=2)
        yield against(
            f"`{' '.join(settings)}`", baseline, python, cli / (1000 * repeats), target=target
        )
    yield Row("Its peak memory", f"{megabytes:.0f} MB", "1 GB", megabytes < 1000)
    time_taken, _ = command("reproduce")
    yield Row(
        "`reproduce`, all seven figures", f"CLI {duration(time_taken)}", "20 s", time_taken < 20
    )


def script() -> Iterator[Row]:
    """The default job on `device=numpy`, against a NumPy script that writes the same tables."""
    for clients, repeats in [(10, 50), (200, 50), (4000, 50), (10, 10_000), (200, 2000)]:
        words = ["device=numpy", f"clients={clients}", f"repeats={repeats}"]
        theirs = partial(numpy_script.federate, clients, repeats, Path())
        ours = partial(qsd_flower.run, *words)
        distance = ours().angular_distance
        if abs(theirs() - distance.mean) > 0.05 + 6 * distance.std / repeats**0.5:
            raise RuntimeError("the script and the run disagree")
        cli = command("run", *words)[0]
        yield against(f"`{' '.join(words[1:])}`", seconds(theirs, 3), seconds(ours, 3), cli)


def shots() -> Iterator[Row]:
    """Time per shot of a whole run. The baseline is one job per shot of the same circuit."""
    three, four = (f"problem.file={ensemble_file(random_states(3, 2**n, 1))}" for n in (3, 4))
    cases = [
        *(f"method={name}" for name in ("local", "fedavg", "balanced", "tomography")),
        "ansatz=rotation method.gradient=two_shot",
        "problem=trine samples=25",
        "problem=trine method=balanced samples=25",
        "problem=bell method.gradient=spsa",
        "problem=bell method=tomography",
        f"{three} method=balanced samples=5 repeats=20",
        f"{four} method.gradient=spsa samples=50",
        f"{four} method=tomography method.shots=10",
    ]
    runs = [(f"device=aer {case}", 10) for case in cases]
    runs += [(f"device=numpy {case}", 10) for case in cases[2:4] + cases[-3:]]
    runs.append(("device=numpy problem=trine repeats=1000", 1000))
    runs.append(
        ("device=backend method=tomography clients=3 samples=500 sync_every=100 repeats=10", 2)
    )
    for case, target in runs:
        words = case.split()
        job, backend = resolve(gather(words, {})).job, baselines.SIMULATOR
        if "backend" in case:
            from qsd_flower.devices.backend import load_snapshot

            backend = load_snapshot("fake_manila")
        baseline = seconds(partial(baselines.one_job_per_shot, job, 100, backend), 3) / 100
        total = qsd_flower.run(*words).shots * job.repeats
        python, cli = seconds(partial(qsd_flower.run, *words)), command("run", *words)[0]
        yield against(f"`{case}`", baseline, python / total, cli / total, target=target)


def scaling() -> Iterator[Row]:
    """Start-up, and growth with the job, on `device=numpy`."""
    for words, status in [("--help", 0), ("run sigma=-1", 2), ("run method.lr=-1", 2)]:
        taken, _ = command(*words.split(), status=status, tries=5)
        yield Row(f"`{words}`", f"CLI {duration(taken)}", "0.5 s", taken < 0.5)
    for key, size in [("clients", 100), ("samples", 1000), ("repeats", 20_000)]:
        small, large = (
            seconds(partial(qsd_flower.run, "device=numpy", f"{key}={n}"), 2)
            for n in (size, 10 * size)
        )
        figures = f"{duration(small)} → {duration(large)} ({large / small:.1f}x)"
        yield Row(f"`{key}={size}` → `{10 * size}`", figures, "12x at most", large < 12 * small)
    taken, megabytes = command("run", "device=numpy", "repeats=1000000")
    yield Row(
        "`repeats=1000000`", f"CLI {duration(taken)}, {megabytes:,.0f} MB", "2 GB", megabytes < 2000
    )


def sweeps() -> Iterator[Row]:
    """Sweeps on `device=numpy`, and their report."""
    grid = ["device=numpy", "sigma=range(0,10)", "noise.p=range(0,0.5,0.05)"]
    settings = resolve(gather(["device=numpy"], {}))

    def train() -> None:
        with tempfile.TemporaryDirectory() as folder:
            order = settings.job.order(settings.runtime.patience(), Path(folder))
            settings.runtime.train(order, Labs(), lambda _: None)

    training = seconds(train, 5)
    python, (cli, large) = seconds(partial(qsd_flower.sweep, *grid)), command("run", "-m", *grid)
    added = cli / 100 - training
    figures = f"{duration(max(python / 100 - training, 1e-9))}; CLI {duration(added)}"
    yield Row(
        f"100 jobs: added to each job's {duration(training)} of training",
        figures,
        "0.3 s",
        added < 0.3,
    )
    _, larger = command("run", "-m", *grid, "sigma=range(0,10,0.25)")
    yield Row(
        "Peak memory, 100 → 400 jobs",
        f"{large:.0f} → {larger:.0f} MB",
        "no growth",
        larger < 1.1 * large,
    )
    stock = seconds(partial(baselines.hydra_multirun, 100)) / 100
    yield against(
        "That overhead, against stock Hydra's with empty jobs",
        stock,
        max(python / 100 - training, 1e-9),
        added,
    )
    parallel, _ = command("run", "-m", *grid, "hydra/launcher=joblib")
    yield Row(
        "The same sweep, serial → `hydra/launcher=joblib`",
        f"CLI {duration(cli)} → {duration(parallel)}",
    )
    for repeats in (50, 20_000):
        words = ["sigma=0,1,2,4", "noise.p=0,0.1,0.3,0.5", "method=balanced,fedavg", "samples=100"]
        out = qsd_flower.sweep("device=numpy", *words, repeats=repeats).out
        stock, ours = (
            seconds(partial(draw, out), 2) for draw in (baselines.stock_plots, qsd_flower.report)
        )
        yield against(
            f"`report` of 32 jobs × {repeats:,} repeats, against pandas and pyplot",
            stock,
            ours,
            command("report", out)[0],
        )


def solve() -> Iterator[Row]:
    """Random mixed complex states with random priors. The baseline is toqito."""
    for dimension, count in [(2, 3), (4, 4), (8, 4), (16, 8), (32, 4)]:
        states, priors = random_states(count, dimension), RNG.dirichlet(np.full(count, 20))
        ours, theirs = (
            partial(qsd_flower.solve, states, priors),
            partial(baselines.toqito_solve, states, priors),
        )
        if abs(ours().success_probability - theirs()) > 1e-6:
            raise RuntimeError("the two solvers disagree")
        case, target = f"{count} states of dimension {dimension}", 10 if dimension >= 16 else 2
        yield against(
            case, seconds(theirs, 1 if dimension > 8 else 5), seconds(ours, 5), target=target
        )
        if dimension in (2, 16):
            file = ensemble_file(states, priors)
            stock = seconds(partial(baselines.toqito_command, file), 2)
            yield against("… as whole commands", stock, command("solve", file, tries=2)[0])
    largest = seconds(partial(qsd_flower.solve, random_states(8, 64)))
    yield Row("8 states of dimension 64", duration(largest))


def objectives() -> Iterator[Row]:
    """Random complex states (count × dimension), solved to a gap of 1e-6.

    The baseline is the fastest of CVXPY with SCS, CVXPY with Clarabel and, where it has the
    objective, toqito, among those that agree with our value within 1e-5.
    """
    from objectives import rows

    return rows(random_states, RNG)


def counts_file(name: str, states: list[np.ndarray], shots: int, *, row_per_shot: bool) -> Path:
    qubits = len(states[0]).bit_length() - 1
    chances = pauli_bases(qubits).probabilities(np.array(states)).clip(0)
    chances = chances.reshape(len(states), 3**qubits, -1)
    table, names = (
        RNG.multinomial(shots, chances / chances.sum(-1, keepdims=True)),
        basis_names(qubits),
    )
    cells = [(f"s{k},{names[b]},{o:0{qubits}b}", n) for (k, b, o), n in np.ndenumerate(table)]
    rows = [f"{cell}\n" * n if row_per_shot else f"{cell},{n}\n" for cell, n in cells]
    Path(name).write_text(f"label,basis,outcome{'' if row_per_shot else ',count'}\n{''.join(rows)}")
    return Path(name)


def fit() -> Iterator[Row]:
    """Two labs. The baseline fits the same folds with Qiskit Experiments and toqito.

    It makes no circuit, report or table of labs.
    """
    for qubits, count in [(1, 2), (3, 10), (4, 6)]:
        states = random_states(count, 2**qubits, 2)
        files = [counts_file(f"{lab}.csv", states, 200, row_per_shot=False) for lab in "ab"]
        stock, ours = (
            seconds(partial(work, files), 2) for work in (baselines.stock_fit, qsd_flower.fit)
        )
        yield against(f"{count} states of dimension {2**qubits}", stock, ours)
        stock = seconds(partial(baselines.stock_fit_command, files))
        yield against("… as whole commands", stock, command("fit", *files)[0])
    states, times = random_states(4, 4), []
    for millions in (1, 10):
        file = counts_file("shots.csv", states, millions * 10**6 // 36, row_per_shot=True)
        stock, ours = (
            seconds(partial(read, file), 2) for read in (baselines.pandas_totals, load_counts)
        )
        times.append(ours)
        yield against(f"Reading {millions} million rows, against pandas", stock, ours)
    growth = times[1] / times[0]
    yield Row("Ten times the rows", f"{growth:.1f}x the time", "12x at most", growth < 12)


def seconds_per_round(*words: str) -> float:
    """After the first round, which pays for start-up."""
    ends = []
    qsd_flower.run(*words, on_round=lambda _: ends.append(time.perf_counter()))
    return float(np.diff(ends).mean())


def runtimes() -> Iterator[Row]:
    """Time per round of the default job on Aer. The baseline is an empty stock Flower app."""
    for runtime, nodes in [("deployment", 3), ("deployment", 10), ("simulation", 10)]:
        simulated = runtime == "simulation"
        with private_ray() if simulated else contextlib.nullcontext():
            stock = stock_flower.seconds_per_round(
                Path(f"{runtime}{nodes}"), nodes, 20 if simulated else 4, simulation=simulated
            )
        words = f"runtime={runtime} clients={nodes} privacy.masks=false"
        yield against(f"`{words}`", stock, seconds_per_round(*words.split()))
    yield against("`runtime=inprocess`, against the stock simulation", stock, seconds_per_round())


def masks() -> Iterator[Row]:
    """A round of 10 labs, after the first, which also exchanges the lasting keys.

    CPU time is that of the server and all labs on an in-process grid, against Flower's SecAgg+ with
    10 shares, the same threshold of 6 and the same length. Ours includes training on `device=numpy`
    and scoring; Flower's clients train nothing.
    """
    for words in ("method=fedavg", "method=tomography repeats=1000"):
        ours, length = secure_sums.own_round(*words.split())
        stock = secure_sums.secaggplus_round(length)
        yield against(f"CPU time, `{words}`: {length:,} numbers", stock, ours)
    plain, masked = (
        seconds_per_round("runtime=deployment", f"privacy.masks={on}") for on in ("false", "true")
    )
    yield Row(
        "`runtime=deployment`, `privacy.masks=false` → `true`",
        f"{duration(plain)} → {duration(masked)} ({masked / plain:.1f}x)",
        "2.5x at most",
        masked <= 2.5 * plain,
    )


SECTIONS = {
    section.__name__: section
    for section in (paper, script, shots, scaling, sweeps, solve, objectives, fit, runtimes, masks)
}

if __name__ == "__main__":
    print(f"Measured on {hardware()}.")
    usual = list(SECTIONS)
    SECTIONS["server"] = server  # it takes minutes, so it runs only when named
    for name in sys.argv[1:] or usual:
        print(f"\n### {name}\n\n{inspect.getdoc(SECTIONS[name])}\n")
        print("| Case | Measured | Target |\n|---|---|---|")
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for row in SECTIONS[name]():
                print(row, flush=True)
