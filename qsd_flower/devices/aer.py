"""`device=aer`: every outcome is sampled by Qiskit Aer, from a circuit with the noise in it."""

from typing import ClassVar

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.quantum.circuit import Circuit

GATES_PER_PACK = 1024
BITS_PER_PACK = 63
PACKS_PER_JOB = 256


class AerDevice(SimulatedDevice):
    """Packs single shots end to end in one circuit, since a job costs far more than a shot."""

    exact: ClassVar[bool] = True
    costs_shots: ClassVar[bool] = False

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        from qsd_flower.devices.aer_engine import packed_circuit

        longest = min(BITS_PER_PACK // len(circuit.measured), GATES_PER_PACK // len(circuit.gates))
        longest = max(longest, 1)
        outcomes = np.empty(len(labels), np.uint8)
        for label in np.flatnonzero(np.bincount(labels)):
            shots = np.flatnonzero(labels == label)
            in_full_packs = len(shots) - len(shots) % longest
            full = shots[:in_full_packs].reshape(-1, longest)
            jobs = [full[part] for part in chunks(len(full), 1, PACKS_PER_JOB)]
            for packs in [*jobs, shots[None, in_full_packs:]]:
                if packs.size:
                    packed = packed_circuit(self.source, circuit, int(label), packs.shape[1])
                    # Aer derives nearby seeds within a job, so each job needs a fresh, wide one.
                    outcomes[packs] = packed.run(angles[packs], seed=int(rng.integers(2**62)))
        return outcomes
