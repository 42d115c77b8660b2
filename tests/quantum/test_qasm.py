from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Operator, random_statevector, random_unitary
from qiskit.transpiler import CouplingMap

import qsd_flower
from qsd_flower import InputError
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.qasm import read_qasm
from qsd_flower.quantum.qiskit_circuits import ansatz_from_qiskit, prepared_ket

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def saved(text):
    Path("c.qasm").write_bytes(text.encode())
    return Path("c.qasm")


def state_of(text):
    return DensityMatrix(prepared_ket(read_qasm(saved(text)))).data


def assert_measures_as(circuit, reference, angles):
    """The ansatz of `circuit` has the projectors U†|k⟩⟨k|U of `reference`."""
    qubits = reference.num_qubits
    rows = Operator(reference.assign_parameters(angles)).data
    povm = ansatz_from_qiskit(circuit).circuit(qubits, 2**qubits).povm(angles[None], 2**qubits)
    np.testing.assert_allclose(povm[0], np.einsum("ki,kj->kij", rows.conj(), rows), atol=1e-7)


def tilted(theta=0.7, phi=1.9):
    circuit = QuantumCircuit(1)
    circuit.ry(theta, 0)
    circuit.rz(phi, 0)
    return circuit


@pytest.mark.parametrize(
    "text",
    [
        THREE + "gate g(theta, phi) a { ry(theta) a; rz(phi) a; } qubit q; g(0.7, 1.9) q;",
        THREE + "gate g(z, unused, b) a { ry(z) a; rz(b) a; } qubit q; g(0.7, 5, 1.9) q;",
        THREE + "gate g(y, x) a { ry(y) a; rz(x) a; } gate f(x, y) a { g(x, y) a; }"
        "qubit q; f(0.7, 1.9) q;",
        THREE + "gate g(y, x) a { rz(x) a; ry(y) a; } qubit q; inv @ g(-0.7, -1.9) q;",
        "OPENQASM 3; gate h a { U(0.7, 1.9, 0) a; } qubit q; reset q; h q;",
        "// not OPENQASM 2.0\r" + THREE + "qubit q; bit c; // é\rU(0.7, 1.9, 0) q; c = measure q;",
        TWO + "gate sx a { ry(0.7) a; rz(1.9) a; } qreg q[1]; sx q[0];",
        TWO + "gate p(b, a) x { ry(b) x; rz(a) x; } qreg q[1]; p(0.7, 1.9) q[0];",
        TWO + "qreg p[1]; creg u[1]; ry(0.7) p; sx p; sxdg p; rz(1.9) p; measure p -> u;",
        "OPENQASM  2.0; gate h a { U(0.7, 1.9, 0) a; } qreg q[1]; h q;",
        TWO + "gate switch(u, p) r { ry(u) r; rz(p) r; } qreg q[1]; switch(0.7, 1.9) q;",
        THREE + "qubit q; U(0.7, 1.9, 0) q; delay[16000dt] q;",
        TWO + "opaque delay(t) a; qreg q[1]; u(0.7, 1.9, 0) q; delay(4) q;",
    ],
)
def test_a_file_prepares_the_state_that_it_declares(text):
    np.testing.assert_allclose(state_of(text), DensityMatrix(tilted()).data, atol=1e-12)


def test_a_controlled_gate_of_the_files_own():
    text = "gate rzz(y, x) a { ry(y) a; rz(x) a; } qubit[2] q; h q[1];"
    text += "ctrl @ rzz(0.7, 1.9) q[1], q[0];"
    reference = QuantumCircuit(2)
    reference.h(1)
    reference.append(tilted().to_gate().control(1, annotated=False), [1, 0])
    np.testing.assert_allclose(state_of(THREE + text), DensityMatrix(reference).data, atol=1e-12)


@pytest.mark.parametrize("exporter", [qasm2, qasm3])
def test_qiskits_exports_are_read_back(exporter):
    for seed in range(8):
        circuit = random_circuit(3, 8, max_operands=3, seed=seed)
        expected = DensityMatrix(circuit).data
        np.testing.assert_allclose(state_of(exporter.dumps(circuit)), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["r", "rzz", "u", "unitary", "mcx", "permutation"])
def test_an_ansatz_keeps_its_own_gate_whatever_its_name(name):
    gate = f"gate {name}(b, a) x {{ rz(a) x; ry(b) x; }}"
    text = f"{THREE}{gate} input float a; input float b; qubit q; {name}(a, b) q;"
    reference = QuantumCircuit(1)
    reference.rz(Parameter("b"), 0)
    reference.ry(Parameter("a"), 0)
    in_python = QuantumCircuit(1)
    in_python.append(reference.copy(name).to_gate(), [0])
    for circuit in (read_qasm(saved(text)), in_python):
        assert_measures_as(circuit, reference, np.array([0.7, 1.9]))


def test_a_gate_named_r_trains_as_ry(run):
    saved(THREE + "gate r(x) a {ry(x) a;} input float w; qubit[1] q; r(w) q[0];")
    assert run("ansatz.file=c.qasm").rounds.equals(run().rounds)


def doubling(first):
    gates = "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(60))
    return f"gate g0 a {{ {first} }} {gates} qreg q[1]; g60 q[0];"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (THREE + "const float x = 1;", "line 3: cannot take `const float x = 1;`"),
        (THREE + "qubit q;\nry(sin(1)) q;", r"line 4: cannot take `ry\(sin"),
        (THREE + "def f(qubit a) { h a; }", "cannot take `def f"),
        (THREE + "qubit q; for int i in [0:1] { h q; }", "cannot take `for`: control flow"),
        (THREE + "qubit q; input float a; ry(a) q;", "no free parameter, got a"),
        (THREE + "qubit[1000 * 1000 * 1000] q;", "at most 9,999"),
        (THREE + "h $1000000000;", "at most 9,999"),
        (THREE + "qubit[7] q;", "at most 64, got 7 qubits"),
        (THREE + "qubit q; ry(1e999) q;", "not a finite number"),
        (THREE + doubling("x a;"), "more than 100,000 gates"),
        (TWO + doubling(""), "more than 100,000 gates"),
        (TWO + "qreg q[127];", "more than 7 qubits, got 127"),
        (TWO, "got 0 qubits"),
        (TWO + 'include "mine.inc";', 'line 3: cannot take `include "mine.inc"`'),
        (TWO + "qreg q[1]; creg c[1]; if (c == 1) x q;", "cannot take `if`"),
        (TWO + "opaque sx a; qreg q[1]; sx q;", "sx, which has no definition"),
        (TWO + "qreg q[2]; h q[0]; cx q[0], q[1]; reset q[0];", "can be used: reset"),
        (TWO + "qreg q[1]; creg c[1]; measure q -> c; h q;", "h follows one"),
        (TWO + "gate g(x) a { rx(1 / x) a; } qreg q[1]; g(0) q;", "g cannot be evaluated"),
        (TWO + f"qreg q[{10**30}];", "at most 9,999"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_what_cannot_be_taken_is_named_and_not_called_invalid(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        state_of(text)
    assert "valid" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (THREE + "qubit q\nh q;", "not valid OpenQASM 3: line 4: unexpected 'h'"),
        (THREE + "qubit q; ry(−1) q;", "not valid OpenQASM 3: .*−"),
        (THREE + "gate g(x) a { ry(x) a; } qubit q; g q;", "line 3: .*number of parameters"),
        (THREE + "qubit[2] q; cx q[0];", "line 3"),
        (THREE + "qubit q; h nope;", "line 3: .*Undefined symbol 'nope'"),
        (TWO + "qreg q[1];\nfoo q;", "not valid OpenQASM 2: line 4: 'foo'"),
        ("// nothing", "empty"),
    ],
)
def test_a_mistake_is_located(capfd, text, message):
    with pytest.raises(InputError, match=f"^c.qasm: .*{message}"):
        state_of(text)
    assert not capfd.readouterr().err


def test_initialize_prepares_a_state():
    ket, circuit = random_statevector(4, seed=1), QuantumCircuit(2)
    circuit.initialize(ket)
    assert ket.equiv(prepared_ket(circuit))


LAYOUTS = [
    {"initial_layout": [1, 2, 0]},
    {"initial_layout": [2, 0, 1], "coupling_map": CouplingMap.from_line(3)},
    {"initial_layout": [24, 20, 22], "coupling_map": CouplingMap.from_line(40)},
    {"optimization_level": 3},  # the swap becomes a relabelling
]


def entangling(angles):
    circuit = QuantumCircuit(3)
    circuit.unitary(random_unitary(4, seed=2), [0, 1])
    circuit.swap(0, 2)
    for qubit, angle in enumerate(angles):
        circuit.ry(angle, qubit)
        circuit.cx(qubit, (qubit + 1) % 3)
    return circuit


def transpiled(circuit, layout):
    return transpile(circuit, basis_gates=["rz", "sx", "cx"], seed_transpiler=0, **layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_transpiling_does_not_change_a_state(layout):
    circuit = entangling([0.3, 1.1, 2.0])
    moved = transpiled(circuit, layout)
    ensemble = make_ensemble([moved, moved.measure_all(inplace=False)])
    np.testing.assert_allclose(ensemble.states, [DensityMatrix(circuit).data] * 2, atol=1e-7)
    assert qsd_flower.solve([circuit, moved]).success_probability == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("measures", [False, True])
def test_transpiling_does_not_change_an_ansatz(layout, measures):
    circuit = entangling(map(Parameter, "abc"))
    given = circuit.measure_all(inplace=False) if measures else circuit
    assert_measures_as(transpiled(given, layout), circuit, np.array([0.3, 1.1, 2.0]))
