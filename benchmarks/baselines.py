"""What a user would write without qsd-flower. Each function does the work; the caller times it."""

import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd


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


def stock_fit(files: list[Path]) -> list[float]:
    """pandas, Qiskit Experiments' constrained least squares, then toqito: 1 + 10 folds."""
    from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis
    from qiskit_experiments.library.tomography.fitters import cvxpy_gaussian_lstsq

    rows = pd.concat([pd.read_csv(file, dtype={"outcome": str}) for file in files])
    qubits, rng = len(rows.basis.iloc[0]), np.random.default_rng(0)
    folds = [[] for _ in range(11)]
    names = list(map("".join, product("XYZ", repeat=qubits)))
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
