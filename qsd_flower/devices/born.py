"""`device=numpy`: shots drawn by the Born rule."""

import numpy as np

from qsd_flower.arrays import Array, chunks, draw_categories
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.devices.sampling import misread, mixture_of
from qsd_flower.quantum.circuit import Circuit

AMPLITUDES_IN_CACHE = 1 << 16


class NumpyDevice(SimulatedDevice):
    """Evolves one ket per shot in single precision, whose 1e-7 is far below any shot noise."""

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        mixture = mixture_of(self.source, circuit.qubits, real=circuit.is_real)
        table = mixture.kets.astype(np.float32 if circuit.is_real else np.complex64)
        columns = mixture.draw(labels, rng)
        outcomes = np.empty(len(labels), np.uint8)
        for part in chunks(len(labels), len(table), AMPLITUDES_IN_CACHE):
            kets = circuit.evolve(table.take(columns[part], axis=1), angles[part])[:-1]
            cumulative = kets**2 if circuit.is_real else kets.real**2 + kets.imag**2
            for row in range(1, len(cumulative)):
                cumulative[row] += cumulative[row - 1]
            found = draw_categories(cumulative, rng, cumulative.shape[1:])
            outcomes[part] = circuit.outcome_of_basis_state.take(found)
        return misread(outcomes, len(circuit.measured), self.source, rng)
