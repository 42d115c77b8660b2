"""`device=aer`: every outcome is sampled by Qiskit Aer, from a circuit with the noise in it."""

from collections.abc import Iterator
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
        for label in np.bincount(labels).nonzero()[0].tolist():
            for packs in _jobs((labels == label).nonzero()[0], longest):
                packed = packed_circuit(self.source, circuit, label, packs.shape[1])
                # Aer derives nearby seeds within a job, so each job needs a fresh, wide one.
                seed = int(rng.integers(2**62))
                outcomes[packs] = packed.run(angles.take(packs, axis=0), seed=seed)
        return outcomes


def _jobs(shots: Array, longest: int) -> Iterator[Array]:
    """`shots` as (packs, segments) of each job: the full packs, and then the rest."""
    if in_full_packs := len(shots) - len(shots) % longest:
        full = shots[:in_full_packs].reshape(-1, longest)
        yield from (full[part] for part in chunks(len(full), 1, PACKS_PER_JOB))
    if in_full_packs < len(shots):
        yield shots[None, in_full_packs:]
