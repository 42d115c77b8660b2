"""Searched and exactly synthesised circuits, each run again by Qiskit from its OpenQASM."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import DensityMatrix, Operator

from qsd_flower.arrays import dagger
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.detector import best_reading, joint_confusion
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.quantum.synthesis import search as searching
from qsd_flower.quantum.synthesis.exact import routed
from qsd_flower.quantum.synthesis.search import refit, search


def of_kets(kets):
    kets = np.array(kets, complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    return kets[:, :, None] * kets[:, None].conj() / len(kets)


def random_states(size, classes, rank, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, classes, size, rank))
    factors = parts[0] + 1j * parts[1]
    return factors @ dagger(factors) / np.linalg.norm(factors) ** 2


def in_qiskit(circuit):
    loaded = qasm2.loads(circuit.to_qasm(np.empty(0)), strict=True)
    return loaded.remove_final_measurements(inplace=False)


def qiskit_success(circuit, weighted, confusion=None):
    unitary, total = Operator(in_qiskit(circuit)), 0.0
    for answer, state in enumerate(weighted):
        padded = DensityMatrix(np.pad(state, (0, 2**circuit.qubits - len(state))))
        chances = padded.evolve(unitary).probabilities(list(circuit.measured))
        read = chances if confusion is None else chances @ confusion
        total += read[np.array(circuit.answers) == answer].sum()
    return total


def checked_search(weighted, **options):
    """The last candidate and its loss, once Qiskit has confirmed every candidate's success."""
    povm = optimal_povm(weighted, gap=1e-10)
    found = search(weighted, povm, **options)
    for one in found:
        achieved = qiskit_success(one.circuit, weighted, options.get("confusion"))
        assert one.success == pytest.approx(achieved, abs=1e-9)
    for shorter, longer in pairwise(found):
        assert shorter.two_qubit_gates < longer.two_qubit_gates
        assert shorter.success < longer.success
    return found[-1], success_probability(povm, weighted) - found[-1].success


def cnots(circuit):
    return [gate.qubits for gate in circuit.gates if gate.name == "cx"]


TRINE = of_kets([[np.cos(angle), np.sin(angle)] for angle in np.arange(3) * np.pi / 3])
CONFUSION = joint_confusion([np.array([[0.98, 0.02], [0.1, 0.9]]), np.array([[0.9, 0.1], [0, 1]])])


@pytest.mark.parametrize(
    ("weighted", "most", "qubits"),
    [
        (of_kets([[1, 0], [0, 1], [1, 1], [1, -1]]), 0, 1),
        (TRINE, 1, 2),
        (of_kets([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]), 1, 2),
        (of_kets([np.eye(8)[0], np.ones(8)]), 2, 3),
        (of_kets([[1, 1j, 0], [1, 1j, 0]]), 0, 2),
        (random_states(4, 2, 4), 3, 2),
        (random_states(8, 4, 1), 7, 3),
    ],
)
def test_few_cnots_and_no_idle_ancilla(weighted, most, qubits):
    last, loss = checked_search(weighted)
    assert loss <= 1e-3
    assert last.searched
    assert last.two_qubit_gates <= most
    assert last.circuit.qubits == qubits


@pytest.mark.parametrize("shape", [(2, 4, 1), (3, 5, 1), (4, 3, 2), (5, 2, 5)])
def test_no_loss_is_exact(shape):
    assert checked_search(random_states(*shape), loss=0)[1] < 2e-9


@pytest.mark.parametrize("most", [0, 2])
def test_a_cap_on_cnots_holds(most):
    last, loss = checked_search(random_states(8, 4, 1), max_cx=most)
    assert last.two_qubit_gates == most
    assert loss > 1e-3


@pytest.mark.parametrize("options", [{"ancillas": 0}, {"edges": []}, {"max_cx": 0}])
def test_the_trine_without_an_ancilla(options):
    last, _ = checked_search(TRINE, **options)
    assert last.circuit.qubits == 1
    assert last.success == pytest.approx((1 + np.sqrt(3) / 2) / 3, abs=1e-6)


def test_cnots_keep_to_the_edges():
    last, loss = checked_search(random_states(8, 3, 1), edges=[(2, 0), (2, 1)])
    assert loss <= 1e-3
    assert {frozenset(pair) for pair in cnots(last.circuit)} == {
        frozenset({0, 2}),
        frozenset({1, 2}),
    }


def test_readout_error_is_in_the_success():
    weighted = random_states(4, 3, 1)
    reading = best_reading(weighted[None], optimal_povm(weighted)[None], CONFUSION)
    target = success_probability(reading.povms(3)[0], weighted)
    last, _ = checked_search(weighted, ancillas=0, confusion=CONFUSION, target=target)
    assert last.success >= target - 1e-3
    assert last.two_qubit_gates <= 3


@pytest.mark.parametrize(
    ("shape", "most"),
    [((8, 4, 1), 45), ((16, 2, 1), 45), ((8, 2, 8), 20), ((7, 5, 1), 20), ((3, 9, 1), 45)],
)
def test_exact_synthesis_where_the_search_is_too_large(monkeypatch, shape, most):
    monkeypatch.setattr(searching, "MAX_SEARCH_ENTRIES", 0)
    last, loss = checked_search(random_states(*shape), loss=0)
    assert not last.searched
    assert loss < 2e-9
    assert last.two_qubit_gates <= most


@pytest.mark.parametrize("pair", [(0, 1), (2, 0), (0, 3)])
def test_routing_keeps_the_unitary(pair):
    gates = (Gate("cx", pair),)
    on_line = routed(gates, np.array([[0, 1], [1, 2], [2, 3]]))
    before, after = (in_qiskit(Circuit(4, 4, some, (0,), (0, 1))) for some in (gates, on_line))
    assert Operator(before) == Operator(after)
    assert all(abs(gate.qubits[0] - gate.qubits[1]) == 1 for gate in on_line)
    assert routed(gates, np.array([[1, 2]])) is None


@pytest.mark.parametrize("confusion", [None, CONFUSION])
def test_refit_follows_the_states_with_the_same_cnots(confusion):
    weighted = random_states(4, 2, 4)
    circuit = checked_search(weighted, loss=0, ancillas=0, confusion=confusion)[0].circuit
    batch = np.array([0.9 * weighted + 0.1 * random_states(4, 2, 4, seed) for seed in (1, 2, 3)])
    for states, fitted in zip(batch, refit(circuit, batch, confusion=confusion), strict=True):
        assert cnots(fitted) == cnots(circuit)
        success = qiskit_success(fitted, states, confusion)
        assert success > qiskit_success(circuit, states, confusion) + 1e-5
        if confusion is None:
            best = success_probability(optimal_povm(states), states)
            assert success == pytest.approx(best, abs=1e-6)


def test_the_search_repeats_itself_and_reports_progress():
    weighted, calls = random_states(4, 3, 2), []
    povm = optimal_povm(weighted)
    first = search(weighted, povm, progress=lambda done, total, _: calls.append(done / total))
    assert [one.circuit for one in first] == [one.circuit for one in search(weighted, povm)]
    assert calls == sorted(calls)
    assert calls[0] < calls[-1] == 1


def test_the_search_does_not_import_qiskit():
    code = (
        "import sys, numpy as np; from qsd_flower.quantum.synthesis.search import search;"
        "povm = np.array([np.diag([1.0, 0]), np.diag([0, 1.0])]); search(povm / 2, povm);"
        "sys.exit('qiskit' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
