"""What a user would write without qsd-flower. Each function does the work; the caller times it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error

from qsd_flower.federation.job import Job
from qsd_flower.learning.methods.pauli_tomography import basis_change
from qsd_flower.quantum.paulis import basis_names
from qsd_flower.quantum.qiskit_circuits import to_qiskit

SIMULATOR = AerSimulator()


def stock_federation(p: float, clients: int = 10, samples: int = 100, sync_every: int = 5) -> float:
    """One repeat of the paper's protocol with one Aer job per shot. Returns the final angle."""
    rng = np.random.default_rng(0)
    noise = depolarizing_error(4 * p / 3, 1).to_instruction()

    def is_wrong(label: int, theta: float) -> bool:
        circuit = QuantumCircuit(1, 1)
        if label:
            circuit.h(0)
        if p:
            circuit.append(noise, [0])
        circuit.ry(theta, 0)
        circuit.measure(0, 0)
        return str(label) not in SIMULATOR.run(circuit, shots=1).result().get_counts()

    shares = 1 / (1 + np.exp(-rng.normal(0, 4, clients)))
    thetas = rng.uniform(0, 2 * np.pi, clients)
    for _ in range(samples // sync_every):
        for client, theta in enumerate(thetas):
            mean = square = 0.0
            for step in range(1, sync_every + 1):
                label, gradient = int(rng.random() > shares[client]), 0.0
                if is_wrong(label, theta):
                    ahead, behind = (is_wrong(label, theta + s * np.pi / 2) for s in (1, -1))
                    gradient = (ahead - behind) / 2
                mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
                theta -= 0.1 * mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)) ** 0.5 + 1e-8)
            thetas[client] = theta
        thetas[:] = np.angle(np.exp(1j * thetas).sum())
    return float(thetas[0])


def one_job_per_shot(job: Job, shots: int, backend: object = SIMULATOR) -> None:
    """Bind and run the circuit that the job's labs run, once for each shot."""
    rng, circuit = np.random.default_rng(0), job.task.circuit
    if job.method["name"] == "tomography" and not circuit.is_ry:
        circuit = basis_change(job.qubits)
    measuring = to_qiskit(circuit)
    whole = measuring.copy_empty_like()
    whole.h(0)
    whole.compose(measuring, inplace=True)
    if backend is not SIMULATOR:
        from qiskit import transpile

        whole = transpile(whole, backend)
    for angles in rng.uniform(0, 2 * np.pi, (shots, circuit.parameters)):
        backend.run(whole.assign_parameters(angles), shots=1).result().get_counts()


def toqito_solve(states: list[np.ndarray], priors: np.ndarray) -> float:
    from toqito.state_opt import state_distinguishability

    return float(state_distinguishability(states, list(priors))[0])


def toqito_command(file: Path) -> None:
    script = (
        "import json, sys, numpy as np\n"
        "from toqito.state_opt import state_distinguishability as f\n"
        "s = json.load(open(sys.argv[1]))['states']\n"
        "f([np.array(x['density'], complex) for x in s], [x['prior'] for x in s])"
    )
    subprocess.run([sys.executable, "-c", script, file], check=True)


def pandas_totals(file: Path) -> pd.Series:
    return pd.read_csv(file, dtype=str).groupby(["label", "basis", "outcome"]).size()


def stock_fit(files: list[Path]) -> list[float]:
    """pandas, Qiskit Experiments' constrained least squares, then toqito: 1 + 10 folds."""
    from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis
    from qiskit_experiments.library.tomography.fitters import cvxpy_gaussian_lstsq

    rows = pd.concat([pd.read_csv(file, dtype={"outcome": str}) for file in files])
    qubits, rng = len(rows.basis.iloc[0]), np.random.default_rng(0)
    folds = [[] for _ in range(11)]
    names = basis_names(qubits)
    settings = np.array([["ZXY".index(letter) for letter in name[::-1]] for name in names])
    for _, own in rows.groupby("label"):
        table = np.zeros((len(names), 2**qubits))
        places = own.basis.map(names.index), own.outcome.map(lambda bits: int(bits, 2))
        np.add.at(table, places, own["count"])
        parts = np.moveaxis(rng.multinomial(table.astype(int), [0.1] * 10), -1, 0)
        for states, kept in zip(folds, [table, *(table - parts)], strict=True):
            data = kept[None], kept.sum(axis=1), settings, np.zeros((len(names), 0), int)
            state, _ = cvxpy_gaussian_lstsq(
                *data, measurement_basis=PauliMeasurementBasis(), trace=1
            )
            values, vectors = np.linalg.eigh(state)
            states.append((vectors * values.clip(0) / values.clip(0).sum()) @ vectors.conj().T)
    return [toqito_solve(states, np.full(len(states), 1 / len(states))) for states in folds]


def stock_fit_command(files: list[Path]) -> None:
    script = "import sys, baselines; baselines.stock_fit(sys.argv[1:])"
    paths = [file.resolve() for file in files]
    subprocess.run([sys.executable, "-c", script, *paths], cwd=Path(__file__).parent, check=True)


def hydra_multirun(jobs: int) -> None:
    """A stock Hydra application whose jobs do nothing."""
    Path("app.py").write_text(
        "import hydra\nhydra.main(version_base=None)(lambda config: None)()\n"
    )
    command = [sys.executable, "app.py", "-m", f"+seed=range({jobs})"]
    subprocess.run(command, check=True, capture_output=True)


def stock_plots(sweep: Path) -> None:
    """The report's first three figures, by pandas and pyplot, from the per-repeat tables."""
    import matplotlib.pyplot as plt

    results = pd.read_csv(sweep / "results.csv", dtype={"job": str})
    settings = list(results.groupby(["sigma", "noise.p"]))[:8]
    figures = [plt.subplots(*shape, layout="constrained") for shape in [(2, 4), (1, 2), (1, 4)]]
    for axis, (_, jobs) in zip(figures[0][1].flat, settings, strict=True):
        for job in jobs.job:
            distance = (
                pd.read_csv(sweep / "jobs" / job / "rounds.csv").groupby("round").angular_distance
            )
            axis.plot(distance.mean())
            axis.fill_between(
                distance.mean().index, distance.quantile(0.25), distance.quantile(0.75)
            )
    column = "angular_distance_mean"
    for axis, (_, jobs) in zip(figures[1][1], results.groupby("method"), strict=True):
        axis.imshow(jobs.pivot_table(column, "noise.p", "sigma"))
    for axis, (_, jobs) in zip(figures[2][1], results.groupby("noise.p"), strict=True):
        jobs.pivot_table(column, "sigma", "method").plot(ax=axis)
    for index, (figure, _) in enumerate(figures):
        figure.set_size_inches(12, 5)
        for suffix in ("png", "pdf"):
            figure.savefig(f"stock-{index}.{suffix}", dpi=150)
        plt.close(figure)
