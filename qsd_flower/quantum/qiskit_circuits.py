"""Conversions between Qiskit's circuits and this package's."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import BasisTranslator, HighLevelSynthesis

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.ansatz import MAX_GATES, MAX_QUBITS, ListedGates
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.ensemble import check_qubits
from qsd_flower.quantum.unrolling import unroll

BASIS = ["rx", "ry", "rz", "cx"]
MAX_ROUTED_QUBITS = 12


def prepared_ket(circuit: QuantumCircuit) -> Array:
    """The ket that the circuit makes from |0…0⟩, on its qubits as they were before transpiling."""
    unrolled = unroll(circuit, prepares=True)
    gates, ends = unrolled.gates, unrolled.ends
    check_qubits(len(ends))
    if gates.num_qubits > MAX_ROUTED_QUBITS:
        raise InputError(f"routed through {gates.num_qubits} qubits; at most {MAX_ROUTED_QUBITS}")
    if gates.parameters:
        raise InputError(f"a state has no free parameter, got {gates.parameters[0]}")
    try:
        ket = Statevector(gates).data
    except QiskitError as error:
        raise InputError(f"the circuit does not prepare a pure state: {error}") from None
    others = [qubit for qubit in range(gates.num_qubits) if qubit not in ends]
    # In Fortran order, axis i is qubit i.
    tensor = ket.reshape([2] * gates.num_qubits, order="F").transpose([*ends, *others])
    own = tensor.reshape(2 ** len(ends), -1, order="F")[:, 0]
    if np.linalg.norm(own) < 1 - 1e-6:
        raise InputError("the qubits outside the circuit's layout must end in |0⟩")
    return own


def to_qiskit(circuit: Circuit) -> QuantumCircuit:
    """The circuit with its measurements, and its parameters in order."""
    angles = ParameterVector("θ", circuit.parameters)
    result = QuantumCircuit(circuit.qubits, len(circuit.measured))
    for gate in circuit.gates:
        angle = gate.angle if gate.parameter is None else angles[gate.parameter]
        getattr(result, gate.name)(*([] if gate.name == "cx" else [angle]), *gate.qubits)
    result.measure(circuit.measured, range(len(circuit.measured)))
    return result


def ansatz_from_qiskit(
    circuit: QuantumCircuit, answers: tuple[int, ...] | None = None
) -> ListedGates:
    """The user's circuit. If it measures nothing, every qubit is measured."""
    try:
        unrolled = unroll(circuit)
    except InputError as error:
        raise InputError(f"ansatz: {error}") from None
    width = unrolled.gates.num_qubits
    if width > MAX_QUBITS:
        raise InputError(f"ansatz: at most {MAX_QUBITS} qubits, got {width}")
    if unrolled.gates.size() > MAX_GATES:
        raise InputError(f"ansatz: the circuit has more than {MAX_GATES} gates")
    return ListedGates(
        name="custom",
        width=width,
        gates=gates_of(unrolled.gates),
        measured=unrolled.measured or unrolled.ends,
        answers=answers,
    )


def gates_of(circuit: QuantumCircuit) -> tuple[Gate, ...]:
    """The circuit as rotations and CNOTs. Refuses one for which the shift rule is wrong."""
    passes = [  # `transpile` would spend a second on loading plugins
        HighLevelSynthesis(
            equivalence_library=SessionEquivalenceLibrary,
            basis_gates=BASIS,
            qubits_initially_zero=False,
        ),
        BasisTranslator(SessionEquivalenceLibrary, BASIS),
    ]
    try:
        basic = PassManager(passes).run(circuit)
    except QiskitError as error:
        raise InputError(f"ansatz: the circuit cannot be decomposed: {error!s:.120}") from None
    turning = [
        parameter
        for step in basic.data
        for angle in step.params
        for parameter in getattr(angle, "parameters", ())
    ]
    order = [parameter for parameter in circuit.parameters if parameter in turning]
    gates: list[Gate] = []
    for step in basic.data:
        qubits = tuple(basic.find_bit(qubit).index for qubit in step.qubits)
        if step.name in ("barrier", "delay"):
            continue
        if step.name not in BASIS:
            raise InputError(f"ansatz: only gates and final measurements can be used: {step.name}")
        if not step.is_parameterized():
            gates.append(Gate(step.name, qubits, float(step.params[0]) if step.params else 0.0))
            continue
        angle = step.params[0]
        parameter, *others = angle.parameters
        slope = None if others else angle.gradient(parameter)
        if turning.count(parameter) > 1 or not _is_unit(slope):
            raise _shift_rule_error(circuit, parameter)
        rotation = [Gate(step.name, qubits, parameter=order.index(parameter))]
        if slope == -1:  # a half turn about another axis, before and after, reverses a rotation
            flip = Gate("rx" if step.name == "rz" else "rz", qubits, np.pi)
            rotation = [flip, *rotation, flip]
        offset = float(angle.bind({parameter: 0}))
        gates += rotation + ([Gate(step.name, qubits, offset)] if offset else [])
    return tuple(gates)


def _is_unit(slope: Any) -> bool:
    return not isinstance(slope, ParameterExpression) and slope in (1, -1)


def _shift_rule_error(circuit: QuantumCircuit, parameter: Any) -> InputError:
    names = ", ".join(
        step.name
        for step in circuit.data
        if any(parameter in getattr(angle, "parameters", ()) for angle in step.params)
    )
    return InputError(
        f"ansatz: the shift rule is wrong for parameter {parameter} (in {names}); each parameter "
        "must be the unscaled angle of one uncontrolled rotation"
    )
