"""The paper's protocol on Aer's public API: `python aer_script.py WAY P REPEATS`."""

import sys
from pathlib import Path

import numpy as np
from numpy_script import Measure, federate
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

SEGMENTS = 20


def simulator(p: float, **options: object) -> AerSimulator:
    """A noise model on `id` is quicker to assemble than noise instructions in the circuit."""
    if p:
        options["noise_model"] = noise = NoiseModel()
        noise.add_all_qubit_quantum_error(depolarizing_error(4 * p / 3, 1), "id")
    return AerSimulator(method="statevector", max_parallel_threads=1, **options)


def circuit_of(preparations: list, angles: list, *, noisy: bool) -> QuantumCircuit:
    circuit = QuantumCircuit(1, len(angles))
    for bit, (preparation, angle) in enumerate(zip(preparations, angles, strict=True)):
        if bit:
            circuit.reset(0)
        circuit.ry(preparation, 0)
        if noisy:
            circuit.id(0)
        circuit.ry(angle, 0)
        circuit.measure(0, bit)
    return circuit


def job_per_shot(p: float) -> Measure:
    backend = simulator(p)

    def shot(label: bool, angle: float) -> bool:
        circuit = circuit_of([label * np.pi / 2], [angle], noisy=p > 0)
        return "1" in backend.run(circuit, shots=1).result().get_counts()

    return lambda labels, angles: np.array(list(map(shot, labels, angles)), bool)


def batched(p: float, segments: int = SEGMENTS) -> Measure:
    """All labs and repeats in one job, as bindings of one circuit of measure-and-reset segments."""
    backend = simulator(p, runtime_parameter_bind_enable=True, fusion_enable=False)
    parameters = ParameterVector("x", 2 * segments)
    circuit = circuit_of(parameters[:segments], parameters[segments:], noisy=p > 0)

    def measure(labels: np.ndarray, angles: np.ndarray) -> np.ndarray:
        if not len(labels):
            return labels
        values = np.pad([labels * np.pi / 2, angles], [(0, 0), (0, -len(labels) % segments)])
        values = values.reshape(2, -1, segments).swapaxes(1, 2).reshape(2 * segments, -1)
        binds = dict(zip(parameters, values.tolist(), strict=True))
        results = backend.run(circuit, parameter_binds=[binds], shots=1).result().results
        words = np.array([int(next(iter(one.data.counts)), 16) for one in results])
        return (words[:, None] >> np.arange(segments) & 1).ravel()[: len(labels)]

    return measure


WAYS = {way.__name__: way for way in (job_per_shot, batched)}


def main(way: str, p: float, repeats: int) -> float:
    return federate(10, repeats, Path(), WAYS[way](p))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
