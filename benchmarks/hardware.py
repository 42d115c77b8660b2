"""Circuits compiled for a backend, beside Aer's sampling of them.

`python benchmarks/hardware.py [SNAPSHOT ...]`
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from measure import duration, hardware
from qiskit import qasm2, transpile
from qiskit.quantum_info import Kraus
from qiskit_aer import AerSimulator

from qsd_flower.arrays import Array, dagger, keyed_rng
from qsd_flower.devices.backend import load_snapshot
from qsd_flower.devices.hardware.compiling import compile_for
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate

SNAPSHOTS = ("fake_manila", "fake_sherbrooke", "fake_torino")  # cx, ecr and cz
RANDOM = ((5, 3, 1), (4, 4, 2), (4, 8, 1), (6, 8, 2), (4, 16, 1))  # classes, dimension, rank
SHOTS = 100_000


def problems() -> Iterator[tuple[str, Array]]:
    for name in ("bb84", "trine", "bell", "tetrahedron"):
        file = Path(__file__).parents[1] / "conf" / "problem" / f"{name}.yaml"
        yield name, make_ensemble(yaml.safe_load(file.read_text())["states"]).weighted
    rng = keyed_rng(0, "problems")
    for classes, size, rank in RANDOM:
        factors = rng.normal(size=(classes, size, rank, 2)) @ [1, 1j]
        states = make_ensemble(list(_normalised(factors @ dagger(factors))))
        yield f"{classes} random, dimension {size}, rank {rank}", states.weighted


def _normalised(states: Array) -> Array:
    return states / np.trace(states, axis1=1, axis2=2)[:, None, None]


def sampled(
    backend: Any, simulator: Any, found: Candidate, weighted: Array, level: int | None
) -> float:
    """The success of the exported text, after a perfect preparation on its physical qubits."""
    circuit, layout = found.circuit, list(found.layout or ())
    loaded = qasm2.loads(circuit.to_qasm(np.empty(0)), strict=True)
    native = transpile(loaded, backend, initial_layout=layout, optimization_level=level)
    priors, wholes = np.trace(weighted, axis1=1, axis2=2).real, []
    for weights, kets in zip(*np.linalg.eigh(embed(_normalised(weighted))), strict=True):
        mixture = [np.sqrt(abs(w)) * np.roll(kets, -i, 1) for i, w in enumerate(weights)]
        whole = native.copy_empty_like()
        whole.append(Kraus(mixture), layout[: circuit.data_qubits])
        wholes.append(whole.compose(native))
    right = [
        sum(n for outcome, n in counts.int_outcomes().items() if circuit.answers[outcome] == label)
        for label, counts in enumerate(simulator.run(wholes, shots=SHOTS).result().get_counts())
    ]
    return float(priors @ right / SHOTS)


def table(name: str) -> None:
    backend = load_snapshot(name)
    noise = backend._get_noise_model_from_backend_v2()  # the one that the snapshot runs with
    simulator = AerSimulator(noise_model=noise, method="density_matrix")
    print(f"\n{name}\n")
    print("| Problem | Optimum | CNOTs | Qubits | Predicted | Aer, default | Aer, level 1 | CPU |")
    print("|---" * 8 + "|")
    for problem, weighted in problems():
        povm, start = optimal_povm(weighted), time.process_time()
        found = max(compile_for(backend, weighted, povm), key=lambda c: c.backend_success or 0)
        spent = duration(time.process_time() - start)
        default, light = (sampled(backend, simulator, found, weighted, n) for n in (None, 1))
        print(
            f"| {problem} | {success_probability(povm, weighted):.4f} | {found.two_qubit_gates} "
            f"| {found.circuit.qubits} | {found.backend_success:.4f} | {default:.4f} "
            f"| {light:.4f} | {spent} |",
            flush=True,
        )


if __name__ == "__main__":
    print(hardware())
    for snapshot in sys.argv[1:] or SNAPSHOTS:
        table(snapshot)
