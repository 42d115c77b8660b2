"""A user's Qiskit circuit, with its own gates written out and its layout undone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Gate
from qiskit.circuit.library import Initialize
from qiskit.exceptions import QiskitError

from qsd_flower.errors import InputError

MAX_OPERATIONS = 100_000
MAX_REGISTER = 9_999
Step = tuple[Any, list[int], list[int]]  # an operation, its qubits and its classical bits


@dataclass(frozen=True, eq=False)
class Unrolled:
    """The user's qubit i starts on qubit i of `gates`, and finishes on qubit `ends[i]`.

    `gates` has no measurement; `measured` are its qubits in the order of their classical bits.
    """

    gates: QuantumCircuit
    ends: tuple[int, ...]
    measured: tuple[int, ...]


def unroll(circuit: QuantumCircuit, *, prepares: bool = False) -> Unrolled:
    """A circuit that `prepares` a state loses its opening resets, and has nothing `measured`."""
    starts = ends = list(range(circuit.num_qubits))
    if circuit.layout:
        starts = circuit.layout.initial_index_layout(filter_ancillas=True)
        ends = circuit.layout.final_index_layout(filter_ancillas=True)
    steps: list[tuple[Any, list[int]]] = []
    readout: dict[int, int] = {}
    used: set[int] = set()
    finished: set[int] = set()
    for operation, qubits, bits in _written_out(circuit):
        name = operation.name
        if name == "measure":
            readout[bits[0]] = qubits[0]
            finished.update(qubits)
        elif name == "barrier":
            steps.append((operation, qubits))
        elif name == "delay" or (name == "reset" and prepares and used.isdisjoint(qubits)):
            continue
        elif name == "reset" or bits or isinstance(operation, ControlFlowOp):
            raise InputError(f"only gates and final measurements can be used: {name}")
        elif finished.intersection(qubits):
            raise InputError(f"only gates and final measurements can be used: {name} follows one")
        else:
            steps.append((operation, qubits))
            used.update(qubits)
    readout = {} if prepares else readout
    borrowed = sorted(used.union(ends, readout.values()).difference(starts))
    wires = {qubit: wire for wire, qubit in enumerate([*starts, *borrowed])}
    gates = QuantumCircuit(len(wires))
    for operation, qubits in steps:
        own = [wires[qubit] for qubit in qubits if qubit in wires]
        if operation.name != "barrier":
            gates.append(operation, own)
        elif own:
            gates.barrier(own)
    measured = tuple(wires[readout[bit]] for bit in sorted(readout))
    return Unrolled(gates, tuple(wires[qubit] for qubit in ends), measured)


def _written_out(circuit: QuantumCircuit) -> Iterator[Step]:
    """Qiskit's passes know a gate by its name, so only those of its own library may be left."""
    pending = _steps(circuit, list(range(circuit.num_qubits)), list(range(circuit.num_clbits)))
    seen = len(pending)
    while pending:
        operation, qubits, bits = step = pending.pop()
        kind = getattr(operation, "base_class", type(operation))
        if any(isinstance(angle, float) and not math.isfinite(angle) for angle in operation.params):
            raise InputError(f"an angle of {operation.name} is not a finite number")
        if kind.__module__.startswith("qiskit.circuit.library") and kind is not Initialize:
            yield step
        elif (definition := _definition(operation)) is not None:
            if (seen := seen + len(definition)) > MAX_OPERATIONS:
                raise InputError(
                    f"cannot take more than {MAX_OPERATIONS:,} gates, once written out"
                )
            pending += _steps(definition, qubits, bits)
        elif isinstance(operation, Gate) and not hasattr(operation, "__array__"):
            raise InputError(f"cannot take the gate {operation.name}, which has no definition")
        else:
            yield step


def _definition(operation: Any) -> QuantumCircuit | None:
    try:
        return getattr(operation, "definition", None)
    except (QiskitError, ArithmeticError, ValueError, TypeError) as error:
        raise InputError(f"the gate {operation.name} cannot be evaluated: {error!s:.120}") from None


def _steps(circuit: QuantumCircuit, qubits: list[int], bits: list[int]) -> list[Step]:
    """Last first, on the given qubits and bits of the outer circuit."""
    place = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *bits], strict=True))
    return [
        (step.operation, [place[bit] for bit in step.qubits], [place[bit] for bit in step.clbits])
        for step in reversed(circuit.data)
    ]
