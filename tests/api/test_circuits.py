"""The exported circuit, from the search to scoring and classifying its outcomes."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit.quantum_info import DensityMatrix
from support import CHECKOUT, random_states, sample_counts

import qsd_flower
from qsd_flower import InputError

STORED = CHECKOUT / "tests/fixtures/version_1"


def chances(measurement, state):
    """Of each bit string, by Qiskit."""
    circuit = measurement.circuit.remove_final_measurements(False)
    padded = DensityMatrix(np.pad(state, (0, 2**circuit.num_qubits - len(state))))
    measured = [step.qubits[0]._index for step in measurement.circuit if step.name == "measure"]
    return dict(
        zip(
            measurement.outcomes,
            padded.evolve(circuit).probabilities(measured).clip(0),
            strict=True,
        )
    )


def achieved(measurement, states):
    return sum(
        prior * chance
        for label, prior in zip(measurement.labels, measurement.priors, strict=True)
        for bits, chance in chances(measurement, states[label]).items()
        if measurement.outcomes[bits] == label
    )


def run_circuit(measurement, states, shots, rng):
    return {
        label: dict(
            zip(
                measurement.outcomes,
                rng.multinomial(shots, [*chances(measurement, state).values()]).tolist(),
                strict=True,
            )
        )
        for label, state in states.items()
    }


@pytest.fixture
def states(rng):
    return dict(zip("abc", random_states(rng, 3, 4, rank=2), strict=True))


def test_solve_exports_a_short_circuit_and_says_what_it_achieves(states):
    solution = qsd_flower.solve(states, [0.5, 0.3, 0.2], out="best")
    stored = json.loads(Path("best/measurement.json").read_text())["circuit"]
    assert stored["success_probability"] == pytest.approx(achieved(solution.measurement, states))
    assert stored["success_probability"] > solution.success_probability - 0.001
    assert stored["two_qubit_gates"] == solution.measurement.circuit.count_ops().get("cx", 0) < 8


def test_no_circuit_is_searched_for_until_one_is_wanted(states, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("qsd_flower.quantum.synthesis.shortest.search", None)
        qsd_flower.solve(states)
        swept = qsd_flower.sweep(
            problem=states, method="tomography", device="numpy", samples=5, repeats=2
        )
    measurement = swept.runs[0].measurement
    assert not (swept.runs[0].out / "measurement.qasm").exists()
    assert set(measurement.outcomes.values()) <= set(states)


def test_a_runs_circuit_is_made_from_its_estimates_and_scored_on_the_truth(run, states):
    result = run(problem=states, method="tomography", samples=10, repeats=2)
    figure = result.summary["circuit"]["success_probability"]
    assert figure == pytest.approx(achieved(result.measurement, states))
    assert figure < result.optimal_success - 0.005


def test_a_fits_circuit_has_an_honest_held_out_figure(rng, monkeypatch):
    monkeypatch.setattr("qsd_flower.api.fit.report", lambda _: None)
    errors = []
    for _ in range(25):
        states = dict(zip("abc", random_states(rng, 3, 4), strict=True))
        fit = qsd_flower.fit(sample_counts(states, 15, rng))
        circuit, truth = fit.summary["circuit"], achieved(fit.measurement, states)
        low, high = circuit["ci95"]
        assert circuit["held_out"] <= fit.success_probability
        errors.append(
            [
                circuit["held_out"] - truth,
                circuit["success_probability"] - truth,
                low < truth < high,
            ]
        )
    held_out, in_sample, covered = np.mean(errors, axis=0)
    assert abs(held_out) < 0.03 < in_sample
    assert covered >= 0.88


def test_a_fit_to_two_bases_exports_a_circuit_that_they_can_score(rng):
    states = dict(zip("abc", random_states(rng, 3, 2, rank=1), strict=True))
    fit = qsd_flower.fit(sample_counts(states, 20_000, rng, bases=["X", "Z"]))
    assert fit.summary["circuit"]["held_out"] == pytest.approx(
        achieved(fit.measurement, states), abs=0.01
    )


@pytest.mark.parametrize(
    ("options", "most", "loss"),
    [({"max_cx": 0}, 0, 1), ({"loss": 0}, 99, 1e-6), ({"loss": 0.05}, 2, 0.05)],
)
def test_compile_keeps_to_its_budget(states, options, most, loss):
    solution = qsd_flower.solve(states, out="best")
    result = qsd_flower.compile("best", out="short", **options)
    assert result.figures.two_qubit_gates <= most
    assert result.figures.success_probability == pytest.approx(achieved(result.measurement, states))
    assert result.figures.success_probability > solution.success_probability - loss
    assert Path("short/circuits.png").read_bytes().startswith(b"\x89PNG")
    assert (
        pd.read_csv("short/circuits.csv").two_qubit_gates.tolist()
        == result.circuits.two_qubit_gates.tolist()
    )
    with pytest.raises(InputError, match="already holds"):
        qsd_flower.compile("best", out="best")


def test_compile_for_a_backend(cli):
    qsd_flower.solve("bell", out="best")
    status, out, _ = cli("compile", "best", "--backend", "fake_manila", "--out", "manila")
    circuit = json.loads(Path("manila/measurement.json").read_text())["circuit"]
    assert (status, "On fake_manila" in out) == (0, True)
    assert 0.9 < circuit["backend_success"] < circuit["success_probability"]
    assert len(circuit["layout"]) >= 2
    table = qsd_flower.classify("manila", list(circuit["likelihoods"]))
    assert table.posterior.max() < 0.999
    best = np.max(list(circuit["likelihoods"].values()), axis=1).sum() / 4
    assert best == pytest.approx(circuit["backend_success"], abs=1e-6)


@pytest.mark.parametrize("kind", ["run", "fit"])
def test_version_1_folders_compile(kind):
    result = qsd_flower.compile(shutil.copytree(STORED / kind, "old"))
    assert result.optimum - 0.001 < result.figures.success_probability > 0.75


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("best --max-cx -1", "max_cx: expected int >= 0"),
        ("best --loss 2", "loss: expected float <= 1"),
        ("best --backend manila", "a snapshot such as fake_manila"),
        ("absent", "No such file"),
        ("old", "solve the ensemble again"),
    ],
)
def test_bad_compiles_get_one_line(cli, words, message):
    qsd_flower.solve("zero_plus", out="best")
    shutil.copytree(STORED / "solve", "old")
    status, _, error = cli("compile", *words.split())
    assert (status, error.count("\n"), message in error) == (2, 1, True)


def test_score_compares_the_circuits_outcomes_with_its_promise(states, rng, cli):
    measurement = qsd_flower.solve(states, [0.5, 0.3, 0.2], out="best").measurement
    truth, trials = achieved(measurement, states), []
    for _ in range(200):
        score = qsd_flower.score(measurement, run_circuit(measurement, states, 100, rng))
        trials.append((score.ci95[0] < truth < score.ci95[1], score.summary["verdict"] == "kept"))
    assert (np.mean(trials, axis=0) > 0.9).all()
    noisy = {label: 0.7 * state + 0.3 * np.eye(4) / 4 for label, state in states.items()}
    counts = run_circuit(measurement, noisy, 2000, rng)
    rows = [
        f"{n};{label};{int(bits, 2):#x}" for label, own in counts.items() for bits, n in own.items()
    ]
    Path("run.csv").write_text("\n".join(["Tuesday", "", "Counts;Label;Outcome", *rows]))
    assert qsd_flower.score("best", "run.csv").summary == qsd_flower.score("best", counts).summary
    assert f"{truth:.4f}, missed" in cli("score", "best", "run.csv")[1]
    with pytest.raises(InputError, match="no shots of 'c'"):
        qsd_flower.score("best", {label: counts[label] for label in "ab"})


def test_classify_is_bayes_rule(states, cli):
    states["=c"] = states.pop("c")
    measurement = qsd_flower.solve(states, [0.5, 0.3, 0.2], out="best").measurement
    shots = [*measurement.outcomes][::-1] * 2
    Path("shots.csv").write_text(
        "time,Outcome\n" + "".join(f"{n},{bits}\n" for n, bits in enumerate(shots))
    )
    status, out, _ = cli("classify", "best", "shots.csv")
    table = pd.read_csv(io.StringIO(out), dtype={"outcome": str})
    joint = np.array(
        [
            [
                p * chances(measurement, s)[bits]
                for s, p in zip(states.values(), [0.5, 0.3, 0.2], strict=True)
            ]
            for bits in shots
        ]
    )
    np.testing.assert_allclose(table.iloc[:, -3:], joint / joint.sum(axis=1)[:, None], atol=1e-5)
    assert (status, table.outcome.tolist()) == (0, shots)
    assert table.label.tolist() == [["a", "b", "'=c"][k] for k in joint.argmax(axis=1)]
    Path("shots.csv").write_text("outcome\n0\nclick\n")
    assert "line 3" in cli("classify", "best", "shots.csv")[2]


def test_the_wave_plates_make_the_measurement(rng):
    states = dict(zip("ab", random_states(rng, 2, 2), strict=True))
    solution = qsd_flower.solve(states, out="best")
    plates = solution.measurement.export.figures.wave_plates

    def jones(degrees, phase):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.array([[cos, -sin], [sin, cos]])
        return turn @ np.diag([1, phase]) @ turn.T

    row = (jones(plates.hwp, -1) @ jones(plates.qwp, 1j))[0]
    passes = {label: (row @ state @ row.conj()).real for label, state in states.items()}
    success = (passes[plates.passed] + 1 - passes[plates.blocked]) / 2
    assert success == pytest.approx(solution.success_probability, abs=1e-5)
