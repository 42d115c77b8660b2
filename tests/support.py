"""References that are built from Qiskit's own classes, never from the package."""

from itertools import product
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.quantum_info import DensityMatrix, random_density_matrix
from qiskit_aer import AerSimulator

CHECKOUT = Path(__file__).parents[1]


def random_states(rng, count, dimension, rank=None):
    return [random_density_matrix(dimension, rank, seed=rng).data for _ in range(count)]


def success(povm, states, priors=None):
    priors = np.full(len(states), 1 / len(states)) if priors is None else priors
    terms = zip(priors, povm, states, strict=True)
    return sum(prior * np.trace(element @ state).real for prior, element, state in terms)


def pauli_probabilities(state, basis):
    change = QuantumCircuit(len(basis))
    for qubit, letter in enumerate(reversed(basis)):
        if letter == "Y":
            change.sdg(qubit)
        if letter != "Z":
            change.h(qubit)
    return DensityMatrix(state).evolve(change).probabilities().clip(0)


def sample_counts(states, shots, rng, bases=None):
    """{label: {basis: {bits: count}}} for `states`, a mapping from label to density matrix."""
    qubits = len(next(iter(states.values()))).bit_length() - 1
    counts = {label: {} for label in states}
    for label, basis in product(states, bases or map("".join, product("XYZ", repeat=qubits))):
        drawn = rng.multinomial(shots, pauli_probabilities(states[label], basis))
        counts[label][basis] = {f"{bits:0{qubits}b}": int(n) for bits, n in enumerate(drawn) if n}
    return counts


def rows_of(counts):
    return [
        (label, basis, bits, count)
        for label, by_basis in counts.items()
        for basis, outcomes in by_basis.items()
        for bits, count in outcomes.items()
    ]


def write_counts(path, counts):
    rows = [("label", "basis", "outcome", "count"), *rows_of(counts)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return Path(path)


def success_on_aer(qasm_file, outcomes, states, priors, shots=40_000):
    """Loads an exported circuit with Qiskit and runs it on each of `states` (label: matrix)."""
    measuring = qasm2.load(qasm_file)
    simulator, total = AerSimulator(method="density_matrix", seed_simulator=5), 0
    for (label, state), prior in zip(states.items(), priors, strict=True):
        circuit = measuring.copy_empty_like()
        circuit.set_density_matrix(np.pad(state, (0, 2**circuit.num_qubits - len(state))))
        circuit = transpile(circuit.compose(measuring), simulator, optimization_level=0)
        counts = simulator.run(circuit, shots=shots).result().get_counts()
        total += prior * sum(n for bits, n in counts.items() if outcomes[bits] == label) / shots
    return total
