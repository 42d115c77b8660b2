import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator, random_unitary
from support import random_states, success, success_on_aer

from qsd_flower import InputError
from qsd_flower.quantum.ansatz import Layered
from qsd_flower.quantum.qiskit_circuits import ansatz_from_qiskit, to_qiskit
from qsd_flower.quantum.reach import success_and_gradient

T = ParameterVector("t", 6)


def users_circuit():
    circuit = QuantumCircuit(3, 2)
    circuit.u(T[0], T[1], 0.3, 1)
    circuit.unitary(random_unitary(4, seed=1), [0, 2])
    circuit.rxx(T[2], 0, 1)
    circuit.barrier()
    circuit.p(0.4 - T[3], 0)
    circuit.ccx(2, 0, 1)
    circuit.rx(-T[4], 2)
    circuit.ry(T[5], 0)
    circuit.measure([2, 0], [0, 1])
    return circuit


def qiskit_povm(circuit, angles, measured, answers, classes, size):
    unitary = Operator(circuit.remove_final_measurements(False).assign_parameters(angles)).data
    povm = np.zeros((classes, size, size), complex)
    for index, row in enumerate(unitary[:, :size]):
        outcome = sum((index >> qubit & 1) << bit for bit, qubit in enumerate(measured))
        povm[answers[outcome]] += np.outer(row.conj(), row)
    return povm


@pytest.mark.parametrize(("qubits", "classes"), [(1, 2), (1, 3), (2, 4), (2, 5)])
@pytest.mark.parametrize("rotations", [["ry"], ["rz", "ry", "rx"]])
def test_the_povm_is_qiskits(rng, qubits, classes, rotations):
    circuit = Layered(rotations, 2, None, "cyclic").circuit(qubits, classes)
    angles = rng.uniform(-7, 7, (3, circuit.parameters))
    for own, povm in zip(angles, circuit.povm(angles, classes), strict=True):
        reference = to_qiskit(circuit), own, circuit.measured, circuit.answers
        np.testing.assert_allclose(povm, qiskit_povm(*reference, classes, 2**qubits), atol=1e-12)


def test_a_users_circuit_keeps_its_meaning_and_obeys_the_shift_rule(rng):
    circuit = ansatz_from_qiskit(users_circuit()).circuit(2, 3)
    angles, states = rng.uniform(0, 6, 6), random_states(rng, 3, 4)

    def reference(at):
        return success(qiskit_povm(users_circuit(), at, (2, 0), (0, 1, 2, 0), 3, 4), states)

    steps = 1e-6 * np.eye(6)
    slopes = [(reference(angles + step) - reference(angles - step)) / 2e-6 for step in steps]
    ahead, behind = (circuit.povm(angles + sign * np.pi / 2 * np.eye(6), 3) for sign in (1, -1))
    shifted = [success(povm, states) / 2 for povm in ahead - behind]
    (value,), (adjoint,) = success_and_gradient(circuit, np.array([states]) / 3, angles[None])
    assert value == pytest.approx(reference(angles))
    np.testing.assert_allclose([shifted, adjoint], [slopes, slopes], atol=1e-8)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda circuit: circuit.cry(T[0], 0, 1), r"shift rule is wrong .* cry"),
        (lambda circuit: circuit.ry(2 * T[0], 0), "shift rule is wrong"),
        (lambda circuit: circuit.ry(T[0] * T[0], 0), "shift rule is wrong"),
        (lambda circuit: circuit.ry(T[0] + T[1], 0), "shift rule is wrong"),
        (lambda circuit: circuit.ry(T[0], [0, 1]), r"shift rule is wrong .* ry, ry"),
        (lambda circuit: (circuit.reset(0), circuit.ry(T[0], 0)), "only gates"),
        (lambda circuit: circuit.h(0), "no parameter"),
    ],
)
def test_an_untrainable_circuit_is_refused(run, build, message):
    circuit = QuantumCircuit(2)
    build(circuit)
    with pytest.raises(InputError, match=message):
        run(ansatz=circuit)


def test_a_circuit_file_trains_like_the_built_in_one(run):
    circuit = QuantumCircuit(1)
    circuit.ry(T[0], 0)
    Path("mine.qasm").write_text(qasm3.dumps(circuit))
    mine = run("ansatz.file=mine.qasm")
    Path("mine.qasm").unlink()
    assert mine.rounds.equals(run().rounds)
    assert mine.rounds.equals(run(config=mine.out / "config.yaml").rounds)


@pytest.mark.parametrize("method", ["fedavg", "local", "balanced", "tomography"])
def test_the_exported_circuit_gives_the_reported_success_on_aer(run, rng, method):
    states = dict(zip("abc", random_states(rng, 3, 4, rank=1), strict=True))
    priors = [0.5, 0.3, 0.2]
    result = run(f"problem.priors={priors}", problem=states, method=method, samples=40, repeats=3)
    exported = json.loads((result.out / "measurement.json").read_text())
    measured = success_on_aer(result.out / "measurement.qasm", exported["outcomes"], states, priors)
    assert measured == pytest.approx(exported["success_probability"], abs=0.008)
    scored = success(result.measurement.povm, states.values(), priors)
    assert scored == pytest.approx(exported["success_probability"])
    if method != "local":
        last = result.rounds.query("repeat == 0").success_probability.iloc[-1]
        assert (exported["repeat"], last) == (0, pytest.approx(scored))


@pytest.mark.parametrize("problem", ["trine", "bell_pair", "bb84", "bell", "tetrahedron"])
def test_a_problems_own_ansatz_reaches_its_optimum(run, problem):
    summary = run(problem=problem, samples=1, repeats=1).summary
    assert summary["optimal_success"] - summary["reachable_success"] < 2e-4


def test_a_run_says_how_far_short_its_ansatz_falls(run):
    summary = run(problem=["0", "r"], ansatz="ry", samples=5).summary
    assert summary["reachable_success"] == pytest.approx(0.75)
    assert any("falls 0.1036 short" in note for note in summary["notes"])
