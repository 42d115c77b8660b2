"""Solving and compiling for each objective, with the circuits checked by Qiskit."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import DensityMatrix

import qsd_flower
from qsd_flower import InputError

PAIR = {"a": [0.6, 0.8j], "b": [0.8, 0.36 + 0.48j]}
PRIORS = np.array([0.4, 0.6])


def confusion_in(folder):
    """From the stored files alone; the last column is inconclusive."""
    outcomes = json.loads(Path(folder, "measurement.json").read_text())["outcomes"]
    circuit = qasm2.load(f"{folder}/measurement.qasm").remove_final_measurements(False)
    answers = np.eye(3)[[[*PAIR, None].index(label) for label in outcomes.values()]]
    kets = [np.pad(ket, (0, len(outcomes) - 2)) for ket in PAIR.values()]
    return np.array([DensityMatrix(ket).evolve(circuit).probabilities() for ket in kets]) @ answers


@pytest.mark.parametrize(
    ("words", "value_of", "most_gates"),
    [
        ("objective=unambiguous", lambda c: PRIORS @ c.diagonal(), 2),
        ("objective=error_limit", lambda c: PRIORS @ c.diagonal(), 2),
        ("objective=minimax", lambda c: c.diagonal().min(), 0),
        ("objective=neyman_pearson", lambda c: c[1, 1], 0),
        (
            "objective=max_confidence",
            lambda c: PRIORS @ (PRIORS * c.diagonal() / (PRIORS @ c)[:2]),
            3,  # by exact synthesis, since one answer is all but never given
        ),
        ("objective=exclusion", lambda c: PRIORS @ c.diagonal(), 0),
        ("objective=costs objective.costs=[[0,1],[5,0]]", lambda c: 0.4 * c[0, 1] + 3 * c[1, 0], 0),
    ],
)
def test_the_circuit_reaches_the_value_within_the_limit(words, value_of, most_gates):
    solution = qsd_flower.solve(PAIR, PRIORS.tolist(), *words.split(), out="best")
    figures, confusion = solution.measurement.export.figures, confusion_in("best")
    assert figures.value == pytest.approx(value_of(confusion), abs=1e-9)
    assert figures.value == pytest.approx(solution.value, abs=1e-3)
    assert figures.two_qubit_gates <= most_gates
    if limit := solution.objective.limit_for(PRIORS):
        assert limit.of(confusion[:, : limit.weights.shape[1]]) < limit.most + 1e-9


def test_a_budget_keeps_the_limit_and_inconclusive_has_no_label():
    qsd_flower.solve(PAIR, objective="unambiguous", out="best")
    qsd_flower.compile("best", max_cx=0, out="local")
    confusion = confusion_in("local")
    assert confusion[0, 1] + confusion[1, 0] < 1e-9
    assert confusion.trace() == pytest.approx(1 - abs(np.vdot(*PAIR.values())) ** 2, abs=1e-6)
    table = qsd_flower.classify("local", ["0", "1"])
    assert table.label.isna().sum() == 1
    assert table["p(a)"].notna().all()


def test_a_backend_holds_the_limit_under_its_noise_or_refuses():
    from qiskit import transpile
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    backend, shots = FakeManilaV2(), 100_000
    solution = qsd_flower.solve("zero_plus", objective="unambiguous")
    with pytest.raises(InputError, match=r"least found .* objective=error_limit"):
        qsd_flower.compile(solution, backend=backend, max_cx=1)
    result = qsd_flower.compile(
        solution, objective={"name": "error_limit", "limit": 0.03}, backend=backend, max_cx=1
    )
    own, error = result.measurement, 0
    for tilt, wrong in [(0, "B"), (np.pi / 2, "A")]:
        circuit = own.circuit.copy_empty_like()
        circuit.ry(tilt, 0)
        native = transpile(
            circuit.compose(own.circuit), backend, initial_layout=list(result.figures.layout)
        )
        job = AerSimulator.from_backend(backend).run(native, shots=shots, seed_simulator=0)
        counts = job.result().get_counts()
        error += sum(n for bits, n in counts.items() if own.outcomes[bits] == wrong) / (2 * shots)
    assert result.figures.limit.value < 0.03 + 1e-9
    assert error == pytest.approx(0.03, abs=0.004)


def test_an_empty_unambiguous_measurement_says_why(cli):
    status, out, _ = cli("solve", "trine", "objective=unambiguous")
    assert (status, "objective=error_limit" in out) == (0, True)


def test_a_stored_objective_is_imported_only_from_the_users_folder(monkeypatch):
    Path("own/objective").mkdir(parents=True)
    Path("own/objective/keen.yaml").write_text("_target_: keen.Keen\nname: keen\nweight: 2\n")
    Path("keen.py").write_text(
        "import numpy as np\n"
        "from qsd_flower.quantum.objectives.linear import Linear\n"
        "class Keen(Linear):\n"
        "    weight: float\n"
        "    def table(self, classes): return np.diag([self.weight, 1])\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    solution = qsd_flower.solve(
        PAIR, "objective=keen", "objective.weight=3", config_dir="own", out="best"
    )
    del sys.modules["keen"]
    document = json.loads(Path("best/measurement.json").read_text())
    document["objective"]["_target_"] = "keen.Keen"
    Path("best/measurement.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="--config-dir"):
        qsd_flower.compile("best")
    assert "keen" not in sys.modules
    assert qsd_flower.compile("best", config_dir="own").optimum == pytest.approx(solution.value)
