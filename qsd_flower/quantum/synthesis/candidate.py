"""A circuit that a search has found."""

from collections.abc import Callable
from dataclasses import dataclass

from qsd_flower.arrays import Array
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.synthesis.merit import Merit

Progress = Callable[[int, int, str], None]  # done, total, text


@dataclass(frozen=True, eq=False)
class Candidate:
    """`circuit` has fixed angles, and `success` is exact on the states that it was made for.

    One that is not `searched` was synthesised exactly. For a backend, `layout` has the physical
    qubit of each of its qubits, and `backend_success` is predicted from the calibration, as are
    the `chances` (classes, outcomes) of each outcome. For an objective other than minimum error
    it has a `merit`, and on a backend a `backend_merit`.
    """

    circuit: Circuit
    success: float
    searched: bool = True
    layout: tuple[int, ...] | None = None
    backend_success: float | None = None
    chances: Array | None = None
    merit: Merit | None = None
    backend_merit: Merit | None = None

    @property
    def two_qubit_gates(self) -> int:
        return sum(len(gate.qubits) == 2 for gate in self.circuit.gates)
