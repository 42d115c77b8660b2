"""Times state estimation beside other fitters, and whole fits of large tables.

python benchmarks/estimation.py [SECTION ...]
"""

import inspect
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import product

import numpy as np
from measure import Row, against, duration, hardware, seconds

from qsd_flower.inference.counts import Counts
from qsd_flower.inference.estimation import likeliest_states
from qsd_flower.inference.own_files import assess_counts
from qsd_flower.quantum.designs import Design, pauli_bases, projector_rows, projectors
from qsd_flower.quantum.paulis import basis_names
from qsd_flower.quantum.products import Products

RNG = np.random.default_rng()  # fresh inputs every time, so nothing can be tuned to them
KETS = {"H": (1, 0), "V": (0, 1), "D": (1, 1), "A": (1, -1), "R": (1, 1j), "L": (1, -1j)}
TABLES_OF_A_FIT = 22  # two labels: all their shots, and ten folds
Fitter = Callable[[np.ndarray], np.ndarray]


def random_states(count: int, size: int) -> np.ndarray:
    """Pure states with 5% of white noise."""
    kets = RNG.normal(size=(count, size)) + 1j * RNG.normal(size=(count, size))
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    return 0.95 * kets[:, :, None] * kets[:, None].conj() + 0.05 * np.eye(size) / size


def sample(design: Design, count: int, shots: int) -> np.ndarray:
    chances = design.probabilities(random_states(count, design.dimension))
    if design.exposure is not None:
        return RNG.poisson(shots * design.exposure * chances)
    return RNG.multinomial(shots, chances.reshape(count, -1, design.dimension)).reshape(count, -1)


def compare(case: str, design: Design, fitter: Fitter, count: int) -> Iterator[Row]:
    """One table a call, then `count` in one call. A row is met only if no state is less likely."""
    tables = sample(design, count, 1000)
    if design.dimension <= 4:
        fitter(tables[0])  # its imports and caches
    start = time.perf_counter()
    theirs = np.array([fitter(table) for table in tables])
    baseline = time.perf_counter() - start

    def log_likelihood(states: np.ndarray) -> np.ndarray:
        return (tables * np.log(design.means(tables, states).clip(1e-300))).sum(axis=1)

    ours = partial(likeliest_states, design)
    gains = log_likelihood(ours(tables)) - log_likelihood(theirs)
    for name, work in [
        ("one at a time", lambda: [ours(table) for table in tables]),
        ("in one call", partial(ours, tables)),
    ]:
        row = against(f"{case}, {count} tables {name}", baseline, seconds(work, 3), target=10)
        figures = f"{row.figures}; log-likelihood {gains.min():+.2g} to {gains.max():+.2g}"
        yield replace(row, figures=figures, met=bool(row.met and gains.min() > -1e-5))


def pauli() -> Iterator[Row]:
    """Against Qiskit Experiments' `cvxpy_gaussian_lstsq`, by the multinomial likelihood."""
    from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis
    from qiskit_experiments.library.tomography.fitters import cvxpy_gaussian_lstsq

    basis = PauliMeasurementBasis()

    def fitter(settings: np.ndarray, table: np.ndarray) -> np.ndarray:
        counts = table.reshape(len(settings), -1)
        data = counts[None], counts.sum(axis=1), settings, np.zeros((len(settings), 0), int)
        state, _ = cvxpy_gaussian_lstsq(*data, measurement_basis=basis, trace=1)
        values, vectors = np.linalg.eigh(state)
        return (vectors * values.clip(0) / values.clip(0).sum()) @ vectors.conj().T

    for qubits in (1, 2, 3, 4):
        settings = np.array([["ZXY".index(p) for p in name[::-1]] for name in basis_names(qubits)])
        count = TABLES_OF_A_FIT if qubits < 4 else 4
        yield from compare(
            f"{qubits} qubits", pauli_bases(qubits), partial(fitter, settings), count
        )


def photons() -> Iterator[Row]:
    """Against Quantum-Tomography's `MLE`, by the Poisson likelihood at the best brightness."""
    from QuantumTomography import Tomography

    def fitter(kets: np.ndarray, rows: list[int], table: np.ndarray) -> np.ndarray:
        return Tomography(kets.shape[1] // 2).StateTomography(kets, table[rows])[0]

    unit = {letter: np.array(ket, complex) / np.linalg.norm(ket) for letter, ket in KETS.items()}
    for qubits, letters in [*product((1, 2), ("HVDR", "HVDARL")), (3, "HVDR")]:
        names = ["".join(name) for name in product(letters, repeat=qubits)]
        rows = [projector_rows(qubits)[name] for name in names]
        kets = np.array([np.concatenate([unit[letter] for letter in name]) for name in names])
        design = projectors(qubits, np.isin(np.arange(6**qubits), rows) * 1.0)
        count = TABLES_OF_A_FIT if qubits < 3 else 1
        yield from compare(f"{len(rows)} projectors", design, partial(fitter, kets, rows), count)


def random_bases(size: int) -> Design:
    normal = RNG.normal(size=(2, size + 1, size, size))
    kets = np.linalg.qr(normal[0] + 1j * normal[1])[0].reshape(-1, size)
    rows, names = np.arange(len(kets)), tuple(map(str, range(size + 1)))
    return Design(Products([kets[:, :, None] * kets[:, None].conj()]), rows, rows[::size], names)


def timed_projectors(qubits: int, letters: str) -> Design:
    measured = reduce(np.kron, [[letter in letters for letter in "DARLHV"]] * qubits)
    exposure = RNG.uniform(1, 3, (4, 6**qubits)) * measured[pauli_bases(qubits).order]
    return projectors(qubits, exposure)


LARGE: dict[str, Callable[[], Design]] = {
    "6 qubits, 729 bases": lambda: pauli_bases(6),
    "… with readout error": lambda: pauli_bases(6).misread(
        [np.array([[98, 2], [6, 94]]) / 100] * 6
    ),
    "6 qubits, 46,656 projectors": lambda: timed_projectors(6, "HVDARL"),
    "5 qubits, 1,024 projectors": lambda: timed_projectors(5, "HVDR"),
    "dimension 16, 17 random bases": lambda: random_bases(16),
    "dimension 31, 32 random bases": lambda: random_bases(31),
}


def fit_large(case: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    design = LARGE[case]()
    lab, start = Counts(tuple("ABCD"), design, sample(design, 4, 1000)), time.perf_counter()
    assess_counts([lab], None, ["lab"], seed=0)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def large() -> Iterator[Row]:
    """Four labels at 1,000 shots a basis: states, measurement and held-out score; no circuit."""
    for case in LARGE:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            taken, peak = pool.apply(fit_large, (case,))
        figures = f"{duration(taken)}, {peak:,.0f} MB"
        yield Row(case, figures, "60 s, 2 GB", taken < 60 and peak < 2000)


# `large` is first, since a child's peak memory starts from its parent's.
SECTIONS = {section.__name__: section for section in (large, pauli, photons)}

if __name__ == "__main__":
    print(f"Measured on {hardware()}.")
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n### {name}\n\n{inspect.getdoc(SECTIONS[name])}\n")
        print("| Case | Measured | Target |\n|---|---|---|")
        for row in SECTIONS[name]():
            print(row, flush=True)
