"""Fits and scores for objectives other than minimum error."""

import json

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Pauli

import qsd_flower
from qsd_flower.config.objectives import objective_from
from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import assess
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.own_files import add_counts
from qsd_flower.inference.trials import measured_success
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.quantum.objectives.objective import confusion_of
from qsd_flower.reporting.fit_text import fit_rows, score_rows

BLOCH = {"a": (0.1, 0.6, 0.75), "b": (0.8, -0.5, 0.1)}
PAULIS = np.array([Pauli(name).to_matrix() for name in "XYZ"])
STATES = (np.eye(2) + np.tensordot(list(BLOCH.values()), PAULIS, 1)) / 2
LIMITED = {"name": "error_limit", "limit": 0.05}


def lab(rng, shots=2000, bases="XYZ"):
    ups = {label: rng.binomial(shots, (1 + np.array(own)) / 2) for label, own in BLOCH.items()}
    return {
        label: {b: {"0": n, "1": shots - n} for b, n in zip("XYZ", own, strict=True) if b in bases}
        for label, own in ups.items()
    }


def circuit_confusion(measurement, states=STATES):
    circuit = measurement.circuit.remove_final_measurements(inplace=False)
    answers = [(*measurement.labels, None).index(own) for own in measurement.outcomes.values()]
    ancillas = np.diag(np.eye(2**circuit.num_qubits // 2)[0])
    chances = [DensityMatrix(np.kron(ancillas, s)).evolve(circuit).probabilities() for s in states]
    return chances @ np.eye(len(measurement.effects))[answers]


@pytest.mark.parametrize(
    "objective",
    ["minimax", "exclusion", "max_confidence", {"name": "costs", "costs": [[0, 1], [5, -2]]}],
)
def test_the_interval_holds_the_circuits_true_value(rng, objective):
    fit = qsd_flower.fit(lab(rng, 20_000), objective=objective, priors={"a": 0.3, "b": 0.7})
    own, priors = fit.measurement.objective, fit.measurement.priors
    (low, high), truth = fit.value_ci95, own.value(circuit_confusion(fit.measurement), priors)
    assert abs(truth - fit.value) < high - low < 0.05
    assert truth == pytest.approx(own.solve(STATES, priors).value, abs=0.01)


def test_a_limit_holds_for_the_true_states_in_nearly_all_fits(rng):
    objective, errors = objective_from({"objective": "neyman_pearson"}), []
    for _ in range(30):
        table = np.array([[[*own.values()] for own in each.values()] for each in lab(rng).values()])
        counts = Counts(("a", "b"), pauli_bases(1), table.reshape(2, -1))
        fit = assess(add_counts([counts], ["lab"], 0), None, objective)
        errors.append(confusion_of(fit.povm, STATES)[0, 1])
    assert np.mean(np.array(errors) <= 0.05) >= 0.9
    assert np.mean(errors) > 0.03


def test_a_fit_stores_both_limits_and_a_score_judges_by_the_asked_one(rng):
    fit = qsd_flower.fit(lab(rng), lab(rng), objective=LIMITED, out="out")
    stored = json.loads((fit.out / "measurement.json").read_text())
    assert stored["objective"]["limit"] < stored["asked_objective"]["limit"] == 0.05
    assert fit.limit["holds"]
    assert list(fit.confusion) == ["a", "b", "inconclusive"]
    truth = circuit_confusion(fit.measurement)
    scored = qsd_flower.score("out", lab(rng, 10**7))
    assert scored.limit["most"] == 0.05
    assert scored.limit["value"] == pytest.approx((truth[0, 1] + truth[1, 0]) / 2, abs=2e-3)
    strict = qsd_flower.score("out", lab(rng, 10**7), overrides=["objective.limit=0.01"])
    assert strict.limit["holds"] is False


@pytest.mark.parametrize("order", [{"labels": ["b", "a"]}, {"priors": {"b": 0.5, "a": 0.5}}])
def test_the_first_label_is_the_background(rng, order):
    fit = qsd_flower.fit(lab(rng), objective="neyman_pearson", **order)
    assert "background b" in dict(fit_rows(fit.summary))["Objective"]
    assert 0.02 < circuit_confusion(fit.measurement, STATES[::-1])[0, 1] < 0.06


def test_incomplete_bases_give_a_measurement_within_them(rng):
    fit = qsd_flower.fit(lab(rng, bases="XY"), objective=LIMITED)
    assert np.abs(np.einsum("jab,ba->j", fit.measurement.effects, PAULIS[2])).max() < 1e-6
    assert fit.limit["holds"]


def test_few_counts_ask_for_more(rng):
    summary = qsd_flower.fit(lab(rng, 30), objective={**LIMITED, "limit": 0.01}).summary
    assert summary["shots_needed"] > 10 * summary["shots"]
    assert "more shots" in dict(fit_rows(summary))["Too few counts"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"objective": "unambiguous"}, "never exactly singular.*error_limit"),
        ({"objective": {**LIMITED, "limit": 0}}, "never exactly singular"),
        ({"objective": "neyman_pearson", "labels": ["c", "a"]}, "no lab has the label 'c'"),
        ({"objective": "costs"}, "a row of 2 costs"),
    ],
)
def test_refusals_name_their_cause(rng, settings, cause):
    with pytest.raises(InputError, match=cause):
        qsd_flower.fit(lab(rng), **settings)


def test_an_unambiguous_circuit_is_scored_on_its_outcomes():
    measurement = qsd_flower.solve({"a": "0", "b": "+"}, objective="unambiguous").measurement
    bits = {label: own for own, label in measurement.outcomes.items()}
    runs = {"a": {bits["a"]: 290, bits[None]: 710}, "b": {bits["b"]: 280, bits["a"]: 20}}
    runs["b"][bits[None]] = 700
    scored = qsd_flower.score(measurement, runs)
    assert (scored.value, scored.limit["value"]) == pytest.approx((0.285, 0.01))
    assert scored.summary["inconclusive_probability"] == pytest.approx(0.705)
    assert "EXCEEDED" in dict(score_rows(scored.summary))["Error"]


def test_an_answer_that_is_never_given_has_no_confidence():
    objective = objective_from({"objective": "max_confidence"})
    scored = measured_success(np.array([[900, 0, 100], [100, 0, 900]]), np.full(2, 0.5), objective)
    assert scored.rare == (1,)
    assert scored.figure.ci95 == pytest.approx((0.44, 0.96), abs=0.01)


@pytest.mark.parametrize("objective", ["minimax", "neyman_pearson"])
def test_a_calibrated_detector_has_its_own_figures(rng, tmp_path, objective):
    readout = np.array([[0.99, 0.01], [0.03, 0.97]])
    rows = [f"{i},{j},{round(1e6 * p)}" for (i, j), p in np.ndenumerate(readout)]
    (tmp_path / "cal.csv").write_text("\n".join(["prepared,outcome,count", *rows]))
    counts = lab(rng, 10**6)
    for own in (own for bases in counts.values() for own in bases.values()):
        own["0"], own["1"] = (np.array([own["0"], own["1"]]) @ readout).round()
    fit = qsd_flower.fit(counts, calibration=tmp_path / "cal.csv", objective=objective)
    swapped = fit.measurement.outcomes["0"] == "b"
    truth = circuit_confusion(fit.measurement) @ (readout[::-1, ::-1] if swapped else readout)
    value = fit.measurement.objective.value(truth, np.full(2, 0.5))
    assert fit.summary["detector"]["value"] == pytest.approx(value, abs=3e-3)
    angles = np.linspace(0, 2 * np.pi, 50_000)
    plane = np.linalg.qr(np.transpose(list(BLOCH.values())))[1]
    zeros = 0.03 + 0.48 * (1 + np.c_[np.cos(angles), np.sin(angles)] @ plane)
    first = np.r_[zeros, 1 - zeros]  # each label's chance of the first answer, in every basis
    every = np.stack([first, 1 - first], axis=-1)
    allowed = (every[:, 0, 1] <= 0.05) | (objective == "minimax")
    best = fit.measurement.objective.value(every[allowed], np.full(2, 0.5)).max()
    assert best - 0.007 < value <= best + 1e-4
