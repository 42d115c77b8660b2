"""Each objective's exported circuit, as Qiskit simulates it."""

import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from support import random_states

import qsd_flower
from qsd_flower.errors import InputError


def confusion_in_qiskit(measurement):
    circuit = qasm2.loads(measurement.qasm).remove_final_measurements(inplace=False)
    answers, size = [*measurement.labels, None], 2**circuit.num_qubits
    confusion = np.zeros((len(measurement.labels), len(answers)))
    for row, state in zip(confusion, measurement.states, strict=True):
        chances = (
            DensityMatrix(np.pad(state, (0, size - len(state)))).evolve(circuit).probabilities()
        )
        np.add.at(row, [answers.index(label) for label in measurement.outcomes.values()], chances)
    return confusion


def success(table, priors):
    return priors @ table.diagonal()


def error(table, priors):
    return 1 - success(table, priors) - priors @ table[:, -1]


def confidence(table, priors):
    return priors @ (priors * table.diagonal() / (priors @ table[:, :-1]))


CASES = {
    "unambiguous": ({}, success, lambda *seen: error(*seen) < 1e-8),
    "error_limit": ({"limit": 0.03}, success, lambda *seen: error(*seen) < 0.03 + 1e-8),
    "neyman_pearson": ({"limit": 0.1}, lambda t, _: t[1, 1], lambda t, _: t[0, 1] < 0.1 + 1e-8),
    "minimax": ({}, lambda t, _: t.diagonal().min(), None),
    "max_confidence": ({}, confidence, None),
    "exclusion": ({}, success, None),
    "costs": ({"costs": [[0, 1], [3, 0]]}, lambda t, p: p[0] * t[0, 1] + 3 * p[1] * t[1, 0], None),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("size", "rank"), [(2, 1), (3, 1), (4, 2)])
def test_the_circuit_reaches_the_printed_value_within_the_limit(name, size, rank, rng):
    (settings, value, holds), priors = CASES[name], np.array([0.45, 0.55])
    states = list(random_states(rng, 2, size, rank=rank))
    best = qsd_flower.solve(states, priors, objective={"name": name, **settings}, out="out")
    table = confusion_in_qiskit(best.measurement)
    printed = json.loads(Path("out/measurement.json").read_text())["circuit"]["value"]
    assert value(table, priors) == pytest.approx(printed, abs=1e-6)
    assert printed == pytest.approx(best.value, abs=3e-3)
    assert holds is None or holds(table, priors)


def test_a_minimax_circuit_keeps_a_mixture():
    best = qsd_flower.solve("bb84", objective="minimax")
    assert confusion_in_qiskit(best.measurement).diagonal().min() > 0.499


def test_an_inconclusive_outcome_is_classified_and_scored():
    best = qsd_flower.solve("zero_plus", objective="unambiguous", out="out")
    assert best.measurement.export.figures.two_qubit_gates == 1
    unsure = next(bits for bits, label in best.measurement.outcomes.items() if label is None)
    assert qsd_flower.classify("out", [unsure]).label.tolist() == [None]


@pytest.mark.slow
def test_on_a_backend_the_limit_holds_under_its_noise():
    goal = {"name": "error_limit", "limit": 0.06}
    qsd_flower.solve("zero_plus", objective=goal, out="out")
    compiled, backend = qsd_flower.compile("out", backend="fake_manila"), FakeManilaV2()

    wrong = 0
    for label, other in ("AB", "BA"):
        circuit = QuantumCircuit(
            *compiled.measurement.circuit.qregs, *compiled.measurement.circuit.cregs
        )
        circuit.ry(np.pi / 2 * (label == "B"), 0)
        circuit.compose(compiled.measurement.circuit, inplace=True)
        placed = transpile(circuit, backend, initial_layout=list(compiled.figures.layout))
        job = AerSimulator.from_backend(backend).run(placed, shots=40_000, seed_simulator=1)
        counts = job.result().get_counts()
        wrong += sum(
            n for bits, n in counts.items() if compiled.measurement.outcomes[bits] == other
        )
    assert 0.045 < wrong / 80_000 < 0.064
    with pytest.raises(InputError, match="error_limit"):
        qsd_flower.compile("out", "objective=unambiguous", backend="fake_manila")
