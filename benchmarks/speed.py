"""Times every feature beside its baseline, and prints a Markdown table for each section."""

import argparse
import compileall
import contextlib
import inspect
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import aer_script
import baselines
import numpy as np
import numpy_script
import page
import secure_sums
import stock_flower
from measure import Row, against, command, duration, hardware, python_process, ratio, seconds, timed
from qiskit.quantum_info import random_density_matrix

import qsd_flower
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.deploy.simulation import private_ray
from qsd_flower.federation.runtime import Labs
from qsd_flower.inference.readers.labs import load_counts
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.paulis import basis_names

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASE = "b76a899"
RNG = np.random.default_rng()  # fresh inputs every time, so nothing can be tuned to them


def random_states(count: int, dimension: int, rank: int | None = None) -> list[np.ndarray]:
    return [random_density_matrix(dimension, rank, seed=RNG).data for _ in range(count)]


def ensemble_file(states: list[np.ndarray], priors: np.ndarray | None = None) -> Path:
    path = Path(f"{len(states)}-states-of-{len(states[0])}.json")
    path.write_text(json.dumps({"states": make_ensemble(states, priors).to_entries()}))
    return path


def release() -> Iterator[Row]:
    """Whole commands, against version 0.1.0 on the same libraries. The best of five, in turn."""
    git = ["git", "-C", CHECKOUT, "archive", "--output", Path("release.tar").resolve(), RELEASE]
    try:
        subprocess.run(git, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        yield Row("Skipped", f"this copy has no git history with {RELEASE}")
        return
    (earlier := Path("release").resolve()).mkdir()
    subprocess.run(["tar", "-xf", "release.tar", "-C", earlier], check=True)
    compileall.compile_dir(earlier / "qsd_flower", quiet=1)
    states = random_states(2, 2)
    files = [counts_file(f"{lab}.csv", states, 200, row_per_shot=False) for lab in "ab"]
    for case, words in [("`run`", ["run"]), ("`fit`, two labs, one qubit", ["fit", *files])]:
        calls = [
            partial(python_process, "-m", "qsd_flower", *words, path=path)
            for path in (earlier, CHECKOUT)
        ]
        theirs, ours = np.min([list(map(seconds, calls)) for _ in range(5)], axis=0)
        yield Row(case, f"CLI {ratio(theirs, ours)}", "1.5x", bool(theirs >= 1.5 * ours))


def against_script(
    case: str, words: list[str], theirs: partial, script: list[object], target: float = 2
) -> Row:
    """`theirs` returns its mean final distance, and `script` does the same work as a process."""
    ours = partial(qsd_flower.run, *words)
    result, their_distance = ours(), theirs()
    distance, repeats = result.angular_distance, result.summary["repeats"]
    if repeats > 1 and abs(their_distance - distance.mean) > 0.05 + 6 * distance.std / repeats**0.5:
        raise RuntimeError("the script and the run disagree")
    whole, cli = seconds(partial(python_process, *script), 2), command("run", *words, tries=2)[0]
    return against(case, seconds(theirs, 2), seconds(ours, 2), cli, script=whole, target=target)


def paper() -> Iterator[Row]:
    """The default job on Aer, against scripts on Aer's public API that write the same two tables.

    The batched script puts all labs and repeats in one job, by `parameter_binds` on a circuit of
    measure-and-reset segments.
    """
    for way, p, repeats, target in [
        ("job_per_shot", 0, 1, 2),
        ("batched", 0, 50, 3),
        ("batched", 0.5, 50, 3),
    ]:
        words, arguments = [f"noise.p={p}", f"repeats={repeats}"], (way, p, repeats)
        case = f"`{' '.join(words)}`, against {way.replace('_', ' ')}"
        theirs = partial(aer_script.main, *arguments)
        yield against_script(case, words, theirs, [aer_script.__file__, *arguments], target)
    time_taken, _ = command("reproduce")
    yield Row(
        "`reproduce`, all seven figures", f"CLI {duration(time_taken)}", "20 s", time_taken < 20
    )


def script() -> Iterator[Row]:
    """The default job on `device=numpy`, against a NumPy script that writes the same two tables."""
    for clients, repeats in [(10, 50), (4000, 50), (10, 20_000)]:
        words = [f"clients={clients}", f"repeats={repeats}"]
        yield against_script(
            f"`{' '.join(words)}`",
            ["device=numpy", *words],
            partial(numpy_script.federate, clients, repeats, Path()),
            [numpy_script.__file__, clients, repeats],
        )


def scaling() -> Iterator[Row]:
    """Start-up, and growth with the job, on `device=numpy`."""
    for words, status in [("--help", 0), ("run sigma=-1", 2), ("run method.lr=-1", 2)]:
        taken, _ = command(*words.split(), status=status, tries=5)
        yield Row(f"`{words}`", f"CLI {duration(taken)}", "0.5 s", taken < 0.5)
    for key, size in [("clients", 100), ("samples", 300), ("repeats", 5000)]:
        small, large = (
            seconds(partial(qsd_flower.run, "device=numpy", f"{key}={n}"), 2)
            for n in (size, 10 * size)
        )
        figures = f"{duration(small)} → {duration(large)} ({large / small:.1f}x)"
        yield Row(f"`{key}={size}` → `{10 * size}`", figures, "12x at most", large < 12 * small)
    taken, megabytes = command("run", "device=numpy", "repeats=100000")
    figures = f"CLI {duration(taken)}, {megabytes:,.0f} MB"
    yield Row("`repeats=100000`", figures, "1 GB", megabytes < 1000)


def sweeps() -> Iterator[Row]:
    """Sweeps on `device=numpy`, and their report."""
    grid = ["device=numpy", "sigma=range(0,10)", "noise.p=0,0.1,0.3,0.5"]
    settings = resolve(gather(["device=numpy"], {}))

    def train() -> None:
        with tempfile.TemporaryDirectory() as folder:
            order = settings.job.order(settings.runtime.patience(), Path(folder))
            settings.runtime.train(order, Labs(), lambda _: None)

    training = seconds(train, 5)
    cli, large = command("run", "-m", *grid)
    added = max(cli / 40 - training, 1e-9)
    case = f"40 jobs: added to each job's {duration(training)} of training"
    yield Row(case, f"CLI {duration(added)}", "0.3 s", added < 0.3)
    stock = seconds(partial(baselines.hydra_multirun, 40)) / 40
    case = "That overhead, against stock Hydra's with empty jobs"
    yield Row(case, f"CLI {ratio(stock, added)}", "2x", stock >= 2 * added)
    _, larger = command("run", "-m", *grid, "sigma=range(0,10,0.25)")
    figures = f"{large:.0f} → {larger:.0f} MB"
    yield Row("Peak memory, 40 → 160 jobs", figures, "no growth", larger < 1.1 * large)
    words = ["sigma=0,1,2,4", "noise.p=0,0.1,0.3,0.5", "method=balanced,fedavg"]
    out = qsd_flower.sweep("device=numpy", *words).out
    python, cli = seconds(partial(qsd_flower.report, out)), command("report", out)[0]
    yield timed("`report` of 32 jobs", python, cli)


def solve() -> Iterator[Row]:
    """Random mixed complex states with random priors. The baseline is toqito."""
    for dimension, count in [(2, 3), (16, 8), (32, 4)]:
        states, priors = random_states(count, dimension), RNG.dirichlet(np.full(count, 20))
        ours, theirs = (
            partial(qsd_flower.solve, states, priors),
            partial(baselines.toqito_solve, states, priors),
        )
        if abs(ours().success_probability - theirs()) > 1e-6:
            raise RuntimeError("the two solvers disagree")
        file, tries = ensemble_file(states, priors), 1 if dimension > 16 else 2
        yield against(
            f"{count} states of dimension {dimension}",
            seconds(theirs, tries),
            seconds(ours, 5),
            command("solve", file, tries=2)[0],
            script=seconds(partial(baselines.toqito_command, file), tries),
            target=10 if dimension >= 16 else 2,
        )
    largest = seconds(partial(qsd_flower.solve, random_states(8, 64)))
    yield timed("8 states of dimension 64", largest)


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
        tries = 2 if qubits == 1 else 1  # the first pays for the imports
        stock, ours = (
            seconds(partial(work, files), tries) for work in (baselines.stock_fit, qsd_flower.fit)
        )
        whole, cli = seconds(partial(baselines.stock_fit_command, files)), command("fit", *files)[0]
        yield against(f"{count} states of dimension {2**qubits}", stock, ours, cli, script=whole)
    file = counts_file("shots.csv", random_states(4, 4), 10**7 // 36, row_per_shot=True)
    yield timed("Reading 10 million rows", seconds(partial(load_counts, file), 2))


def features() -> Iterator[Row]:
    """Each feature on a small and a large job, in Python, and the large one as a whole command."""
    from features import features as rows

    return rows(random_states, ensemble_file, counts_file, RNG)


def seconds_per_round(*words: str) -> float:
    """Over five rounds after the first, which pays for start-up."""
    ends = []
    qsd_flower.run(*words, samples=30, on_round=lambda _: ends.append(time.perf_counter()))
    return float(np.diff(ends).mean())


def runtimes() -> Iterator[Row]:
    """Time per round of the default job on Aer. The baseline is an empty stock Flower app."""
    for runtime, nodes in [("deployment", 3), ("simulation", 10)]:
        simulated = runtime == "simulation"
        with private_ray() if simulated else contextlib.nullcontext():
            stock = stock_flower.seconds_per_round(
                Path(f"{runtime}{nodes}"), nodes, 10 if simulated else 3, simulation=simulated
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


def server() -> Iterator[Row]:
    """`qsd-flower deploy server` behind nginx on loopback, with TLS, node keys and masks.

    First two labs serve 50 runs, some of them large, interrupted or failing. Memory is resident,
    over all of a party's processes. Then the labs are threads, on the server's own cores.
    """
    from server import server as rows

    return rows()


SECTIONS = {
    section.__name__: section
    for section in (
        *(release, paper, script, scaling, sweeps, solve, objectives, fit, features),
        *(runtimes, masks, server),
    )
}
USUAL = [name for name in SECTIONS if name != "server"]  # which takes minutes by itself


def table(name: str) -> str:
    """Printed as it is measured."""
    lines = [f"{inspect.getdoc(SECTIONS[name])}\n", "| Case | Measured | Target |", "|---|---|---|"]
    print(f"\n## {name}\n", *lines, sep="\n")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for row in SECTIONS[name]():
            print(row, flush=True)
            lines.append(str(row))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"server, or by default {', '.join(USUAL)}")
    parser.add_argument("--write", action="store_true", help="also into docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
    compileall.compile_dir(CHECKOUT / "qsd_flower", quiet=1)  # as an installation does
    print(machine := f"Measured on {hardware()}.")
    for name in arguments.sections or USUAL:
        text = table(name)
        if arguments.write:
            page.write_section(name, text)
            page.write_section("machine", machine)


if __name__ == "__main__":
    main()
