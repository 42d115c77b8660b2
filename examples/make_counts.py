"""Writes north.csv and south.csv: two labs' counts of three two-qubit states, simulated on Aer."""

import csv
from itertools import product
from pathlib import Path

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
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["label", "basis", "outcome", "count"])
        for setting, counts in zip(settings, result.get_counts(), strict=True):
            writer.writerows([*setting, *outcome] for outcome in sorted(counts.items()))


if __name__ == "__main__":
    write_lab(Path("north.csv"), ["left", "middle", "right"], 20, 0.04, seed=10**6)
    write_lab(Path("south.csv"), ["left", "middle"], 200, 0.06, seed=10**9)
