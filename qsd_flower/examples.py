"""`python -m qsd_flower.examples` writes the simulated counts that docs/fit-your-counts.md fits.

north.csv and south.csv   two labs' counts of three two-qubit states, on Aer
photons.csv               a photon behind wave plates, one projection at a time
qutrit.csv, qutrit.json   a qutrit in four mutually unbiased bases, and their setup file
transmon.csv, cal.csv     a qubit with readout error, and its calibration
"""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

TWISTS = {"left": -1.2, "middle": 0.0, "right": 1.2}


def circuit_for(twist: float, basis: str) -> QuantumCircuit:
    circuit = QuantumCircuit(2)
    circuit.ry(1.4, 0)
    circuit.cx(0, 1)
    circuit.rz(twist, 0)
    circuit.rx(twist, 1)
    for qubit, letter in enumerate(reversed(basis)):  # the rightmost letter is qubit 0
        if letter == "Y":
            circuit.sdg(qubit)
        if letter != "Z":
            circuit.h(qubit)
    circuit.measure_all()
    return circuit


def write_lab(path: Path, labels: list[str], shots: int, gate_error: float, seed: int) -> None:
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(gate_error, 2), "cx")
    settings = list(product(labels, map("".join, product("XYZ", repeat=2))))
    circuits = [circuit_for(TWISTS[label], basis) for label, basis in settings]
    result = (
        AerSimulator(noise_model=noise).run(circuits, shots=shots, seed_simulator=seed).result()
    )
    rows = [
        (*setting, *outcome)
        for setting, counts in zip(settings, result.get_counts(), strict=True)
        for outcome in sorted(counts.items())
    ]
    write_csv(path, "label,basis,outcome,count", rows)


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(","), *rows])
    write_new(path, text.getvalue())


def write_new(path: Path, text: str) -> None:
    if path.exists():
        print(f"{path} exists, and stays as it is")
    else:
        path.write_text(text)


def write_photons(rng: np.random.Generator) -> None:
    states = {"flat": [1, 0], "elliptic": [0.6, 0.8j]}
    half = 0.5**0.5
    # The angles of the HWP and the QWP, and the state that then passes: H, V, D and R.
    passed = {(0, 0): [1, 0], (45, 0): [0, 1], (22.5, 45): [half, half], (0, 45): [half, half * 1j]}
    rows = []
    for (label, state), (angles, ket) in product(states.items(), passed.items()):
        seconds = 2 if angles[1] else 1
        rate = 3000 * abs(np.vdot(ket, state)) ** 2 + 20
        rows.append((label, *angles, seconds, 20 * seconds, rng.poisson(rate * seconds)))
    write_csv(Path("photons.csv"), "label,hwp,qwp,seconds,accidentals,count", rows)


def write_qutrit(rng: np.random.Generator) -> None:
    states: dict[str, list[complex]] = {"g": [1, 0, 0], "ge": [0.6, 0.8j, 0], "ef": [0, 0.6, 0.8]}
    n = np.arange(3)
    bases = {f"F{k}": np.exp(2j * np.pi / 3 * (np.outer(n, n) + k * n**2)) / 3**0.5 for k in n}
    kets = {name: [[f"{z:.4f}" for z in ket] for ket in own] for name, own in bases.items()}
    write_new(Path("qutrit.json"), json.dumps({"bases": kets}))
    rows = [
        (label, name, level, count)
        for (label, state), (name, own) in product(
            states.items(), (bases | {"Z": np.eye(3)}).items()
        )
        for level, count in enumerate(rng.multinomial(1000, abs(own.conj() @ state) ** 2))
    ]
    write_csv(Path("qutrit.csv"), "label,basis,outcome,count", rows)


def write_transmon(rng: np.random.Generator) -> None:
    readout = np.array([[0.98, 0.02], [0.08, 0.92]])
    bloch = {"ground": (0, 0, 1), "plus": (1, 0, 0)}
    rows = [
        (label, basis, hex(bit), count)
        for label, vector in bloch.items()
        for basis, mean in zip("XYZ", vector, strict=True)
        for bit, count in enumerate(rng.multinomial(2000, [1 + mean, 1 - mean] @ readout / 2))
    ]
    write_csv(Path("transmon.csv"), "label,basis,outcome,count", rows)
    seen = np.ndenumerate(rng.multinomial(50_000, readout))
    write_csv(Path("cal.csv"), "prepared,outcome,count", [(*bits, n) for bits, n in seen])


def main() -> None:
    write_lab(Path("north.csv"), ["left", "middle", "right"], 20, 0.04, seed=10**6)
    write_lab(Path("south.csv"), ["left", "middle"], 200, 0.06, seed=10**9)
    for write in (write_photons, write_qutrit, write_transmon):
        write(np.random.default_rng(0))


if __name__ == "__main__":
    main()
