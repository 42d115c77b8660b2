"""Conversions between Qiskit's circuits and this package's."""

from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.exceptions import QiskitError
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import BasisTranslator, HighLevelSynthesis

from qsd_flower.errors import InputError
from qsd_flower.files import read_text
from qsd_flower.quantum.ansatz import MAX_QUBITS, ListedGates
from qsd_flower.quantum.circuit import Circuit, Gate

BASIS = ["rx", "ry", "rz", "cx"]


def read_qasm(path: Path) -> QuantumCircuit:
    text = read_text(path, max_megabytes=4)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    try:
        if "OPENQASM 2" in text:
            legacy = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
            return qasm2.loads(text, include_path=(), custom_instructions=legacy)
        return qasm3.loads(text)
    except Exception as error:  # the two parsers share no error class
        raise InputError(f"{path}: not a valid OpenQASM circuit. {error}") from None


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
    if circuit.num_qubits > MAX_QUBITS:
        raise InputError(f"ansatz: at most {MAX_QUBITS} qubits, got {circuit.num_qubits}")
    readout = {
        circuit.find_bit(step.clbits[0]).index: circuit.find_bit(step.qubits[0]).index
        for step in circuit.data
        if step.name == "measure"
    }
    return ListedGates(
        name="custom",
        width=circuit.num_qubits,
        gates=gates_of(circuit.remove_final_measurements(inplace=False)),
        measured=tuple(readout[bit] for bit in sorted(readout)) or tuple(range(circuit.num_qubits)),
        answers=answers,
    )


def gates_of(circuit: QuantumCircuit) -> tuple[Gate, ...]:
    """The circuit as rotations and CNOTs. Refuses one for which the shift rule is wrong."""
    for step in (step for step in circuit.data if step.is_control_flow()):
        raise InputError(f"ansatz: only gates and final measurements can be used: {step.name}")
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
