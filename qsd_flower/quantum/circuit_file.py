"""`ansatz.file`: the user's own circuit."""

from pathlib import Path

from qsd_flower.errors import InputError
from qsd_flower.quantum.ansatz import Ansatz
from qsd_flower.quantum.circuit import Circuit


class CircuitFile(Ansatz):
    """The user's OpenQASM 3 circuit, whose `input` angles are trained."""

    file: str | None
    answers: tuple[int, ...] | None

    def circuit(self, qubits: int, classes: int) -> Circuit:
        return self.self_contained(qubits, classes).circuit(qubits, classes)

    def self_contained(self, qubits: int, classes: int) -> Ansatz:
        from qsd_flower.quantum.qasm import read_qasm
        from qsd_flower.quantum.qiskit_circuits import ansatz_from_qiskit

        if self.file is None:
            raise InputError("ansatz.file: give the path of an OpenQASM 3 file")
        return ansatz_from_qiskit(read_qasm(Path(self.file).expanduser()), self.answers)
