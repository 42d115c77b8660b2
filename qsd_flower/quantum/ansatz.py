"""The `ansatz` settings: families of trainable circuits."""

import math
from abc import abstractmethod
from typing import Annotated, Literal

from msgspec import Meta

from qsd_flower.components import Component
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit, Gate

MAX_QUBITS = 7
MAX_GATES = 10_000
MAX_DEFAULT_LAYERS = 12
Rotations = Annotated[list[Literal["rx", "ry", "rz"]], Meta(min_length=1, max_length=3)]


class Ansatz(Component):
    @abstractmethod
    def circuit(self, qubits: int, classes: int) -> Circuit:
        """The circuit for states of this many qubits and classes; it cannot see the states."""

    def self_contained(self, qubits: int, classes: int) -> "Ansatz":
        """The same ansatz with no reference to a file, fit to store or send."""
        return self


class OneQubit(Ansatz):
    """A few rotations of one qubit. Outcome 0 means the first class."""

    rotations: Rotations

    def circuit(self, qubits: int, classes: int) -> Circuit:
        if (qubits, classes) != (1, 2):
            raise InputError(
                f"ansatz={self.name} tells 2 states of 1 qubit apart, got {classes} states of "
                f"{qubits}; use ansatz=layered"
            )
        gates = (Gate(name, (0,), parameter=index) for index, name in enumerate(self.rotations))
        return Circuit(1, 1, tuple(gates), (0,), (0, 1))


class Layered(Ansatz):
    """Layers of a CNOT chain and rotations of every qubit; all qubits are measured.

    Outcome k means class k. `spare` outcomes go round the classes again, or to the last one.
    """

    rotations: Rotations
    layers: Annotated[int, Meta(ge=1, le=200)] | None
    ancillas: Annotated[int, Meta(ge=0, le=MAX_QUBITS)] | None
    spare: Literal["cyclic", "last"]

    def circuit(self, qubits: int, classes: int) -> Circuit:
        needed = max(qubits, (classes - 1).bit_length())
        width = needed if self.ancillas is None else qubits + self.ancillas
        gates: list[Gate] = []
        parameters = 0
        for _ in range(self.layers or self._default_layers(width)):
            gates += [Gate("cx", (qubit, qubit + 1)) for qubit in range(width - 1)]
            for qubit in range(width):
                for name in self.rotations:
                    gates.append(Gate(name, (qubit,), parameter=parameters))
                    parameters += 1
        answers = assign_answers(2**width, classes, self.spare)
        return Circuit(qubits, width, tuple(gates), tuple(range(width)), answers)

    def _default_layers(self, width: int) -> int:
        """A few more parameters than a unitary has, up to a depth that can still be trained."""
        if width == 1:
            return 1
        return min(math.ceil(1.25 * 4**width / (width * len(self.rotations))), MAX_DEFAULT_LAYERS)


class ListedGates(Ansatz):
    """A circuit written out gate by gate."""

    width: int
    gates: tuple[Gate, ...]
    measured: tuple[int, ...]
    answers: tuple[int, ...] | None = None

    def circuit(self, qubits: int, classes: int) -> Circuit:
        answers = self.answers or assign_answers(2 ** len(self.measured), classes, "cyclic")
        return Circuit(qubits, self.width, self.gates, self.measured, answers)


def assign_answers(outcomes: int, classes: int, spare: str) -> tuple[int, ...]:
    return tuple(
        outcome % classes if spare == "cyclic" else min(outcome, classes - 1)
        for outcome in range(min(outcomes, 2**MAX_QUBITS))
    )


def check_circuit(circuit: Circuit, classes: int) -> None:
    """Refuse a circuit that cannot be run, or trained by the shift rule."""
    wires = set(range(min(circuit.qubits, MAX_QUBITS)))
    arity = {"rx": 1, "ry": 1, "rz": 1, "cx": 2}
    parameters = sorted(gate.parameter for gate in circuit.gates if gate.parameter is not None)
    rules = {
        f"needs {circuit.data_qubits} to {MAX_QUBITS} qubits, got {circuit.qubits}": (
            circuit.data_qubits <= circuit.qubits <= MAX_QUBITS
        ),
        f"has more than {MAX_GATES} gates": len(circuit.gates) <= MAX_GATES,
        "must be made of rx, ry, rz and cx on its own qubits": all(
            len(gate.qubits) == len(wires.intersection(gate.qubits)) == arity.get(gate.name)
            for gate in circuit.gates
        ),
        "has no parameter to train": bool(parameters),
        "must use parameters 0, 1, … once each": parameters == list(range(len(parameters))),
        "must measure its own qubits, once each": (
            len(wires.intersection(circuit.measured)) == len(circuit.measured)
        ),
        f"has {2 ** len(circuit.measured)} outcomes for {classes} classes; add an ancilla": (
            2 ** len(circuit.measured) >= classes
        ),
        f"needs an answer from 0 to {classes - 1} for each outcome": (
            len(circuit.answers) == 2 ** len(circuit.measured)
            and set(circuit.answers) <= set(range(classes))
        ),
    }
    for broken in (rule for rule, holds in rules.items() if not holds):
        raise InputError(f"ansatz: the circuit {broken}")
