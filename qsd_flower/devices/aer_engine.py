"""Aer's C++ controller, called directly.

`AerSimulator.run` assembles its circuits in Python on every call, which costs many times the
simulation of a single shot. Here a circuit is assembled once and then only bound. These are
Aer's internals, so its minor version is pinned.
"""

from functools import lru_cache

import numpy as np
from qiskit_aer.backends.controller_wrappers import AerCircuit, AerConfig, aer_controller_execute

from qsd_flower.arrays import Array
from qsd_flower.errors import QsdError
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.noise import Source

_CONTROLLER = aer_controller_execute()
_ALWAYS = (-1, None)  # no classical condition


class PackedCircuit:
    """`segments` copies of: prepare class `label`, noise, the gates, readout noise, measure."""

    def __init__(self, source: Source, circuit: Circuit, label: int, segments: int) -> None:
        self.bits = len(circuit.measured)
        self.shifts = self.bits * np.arange(segments)
        self.assembled = packed = AerCircuit()
        packed.num_qubits, packed.num_memory = circuit.qubits, segments * self.bits
        packed.circ_id = 0
        state = np.pad(source.clean[label], (0, 2**circuit.qubits - 2**source.qubits))
        weights, vectors = np.linalg.eigh(state)
        pure = weights[-1] > 1 - 1e-12
        self.method = "statevector" if pure else "density_matrix"
        prepare = packed.set_statevector if pure else packed.set_density_matrix
        prepared = np.ascontiguousarray(vectors[:, -1] if pure else state, complex)
        noise = _on_each(source.kraus_sets(at_readout=False), range(source.qubits))
        readout_noise = _on_each(source.kraus_sets(at_readout=True), circuit.measured)

        for segment in range(segments):
            prepare(list(range(circuit.qubits)), [prepared])
            for qubit, kraus in noise:
                packed.kraus([qubit], kraus, *_ALWAYS)
            for gate in circuit.gates:
                angle = [] if gate.name == "cx" else [gate.angle]
                packed.gate(gate.name, gate.qubits, angle, [], *_ALWAYS, gate.name)
            for qubit, kraus in readout_noise:
                packed.kraus([qubit], kraus, *_ALWAYS)
            memory = range(segment * self.bits, (segment + 1) * self.bits)
            packed.measure(circuit.measured, list(memory), [])

        segment_length = len(noise) + len(circuit.gates) + len(readout_noise) + 2
        place_of = {gate.parameter: place for place, gate in enumerate(circuit.gates)}
        self.slots = [
            (segment * segment_length + 1 + len(noise) + place_of[parameter], 0)
            for segment in range(segments)
            for parameter in range(circuit.parameters)
        ]

    def run(self, angles: Array, *, seed: int) -> Array:
        """One shot of each pack: (packs, segments, parameters) → outcomes (packs, segments)."""
        packs, segments, _ = angles.shape
        config = AerConfig()
        config.method, config.shots, config.seed_simulator = self.method, 1, seed
        config.n_qubits, config.memory_slots = self.assembled.num_qubits, segments * self.bits
        config.max_parallel_threads = 1
        config.fusion_enable = config.enable_truncation = False
        config.runtime_parameter_bind_enable = True
        values = angles.reshape(packs, -1).T.tolist()
        config.parameterizations = [list(zip(self.slots, values, strict=True))]
        output = _CONTROLLER.execute([self.assembled], None, config)
        if not output["success"]:
            raise QsdError(f"Aer failed: {output['status']}")
        words = [int(next(iter(result["data"]["counts"])), 16) for result in output["results"]]
        return np.array(words)[:, None] >> self.shifts & (2**self.bits - 1)


def _on_each(
    channels: list[Array], qubits: range | tuple[int, ...]
) -> list[tuple[int, list[Array]]]:
    return [(qubit, list(kraus)) for kraus in channels for qubit in qubits]


packed_circuit = lru_cache(maxsize=1024)(PackedCircuit)
