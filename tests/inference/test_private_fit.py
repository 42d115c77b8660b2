from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import random_density_matrix

import qsd_flower
from qsd_flower.errors import InputError
from qsd_flower.inference import release
from qsd_flower.inference.assessment import assess_and_check
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.holdout import share_of, split
from qsd_flower.inference.own_files import add_counts
from qsd_flower.inference.release import PrivateFit
from qsd_flower.privacy.noise import Noise
from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.designs import pauli_bases, projectors

LABELS = ("a", "b")
LAB = {
    "a": {"X": {"0": 520, "1": 480}, "Z": {"0": 990, "1": 10}},
    "b": {"X": {"0": 970, "1": 30}, "Z": {"0": 490, "1": 510}},
}


@pytest.fixture(autouse=True)
def seeded(monkeypatch, rng):
    monkeypatch.setattr(Noise, "draw", lambda self, shape: self.simulate(shape, rng))
    monkeypatch.setattr(release, "own_entropy", lambda: rng)


def noisy_sums(labs, epsilon, shots=1):
    terms = PrivateFit(Privacy(epsilon=epsilon), LABELS, shots)
    return add_counts(labs, list(map(str, range(len(labs)))), 0, terms)


@pytest.mark.parametrize(
    ("qubits", "shots", "epsilon", "timed"),
    [(1, 60, 0.3, False), (2, 30, 3, False), (2, 50, 0.3, False), (1, 300, 0.3, True)],
)
def test_the_interval_covers_the_true_success(rng, qubits, shots, epsilon, timed):
    hits, design = [], pauli_bases(qubits)
    if timed:
        design = replace(projectors(1, np.ones((2, 6))), background=np.full((2, 6), 20.5))
    for _ in range(100):
        states = np.array([random_density_matrix(2**qubits, seed=rng).data for _ in LABELS])
        means = shots * design.probabilities(states) + 20.5 * timed
        labs = [Counts(LABELS, design, rng.poisson(means)) for _ in range(3)]
        fitted = assess_and_check(noisy_sums(labs, epsilon), None)
        low, high = fitted.held_out.ci95
        hits.append(low <= np.einsum("kij,kji", fitted.povm, states).real / 2 <= high)
    assert np.mean(hits) >= 0.89


def test_the_noise_is_laplace_for_a_replaced_sample_at_the_honest_share():
    labs = [Counts(LABELS, pauli_bases(4), np.zeros((2, 6**4), int))] * 4
    (total,), ratio = noisy_sums(labs, 0.5, shots=3), np.exp(-0.5 / 6)
    assert total.noise == pytest.approx(2 * 2 * ratio / (1 - ratio) ** 2)
    assert total.folds.var() == pytest.approx(total.noise, rel=0.1)


def test_impossible_counts_show_through_the_noise():
    table = np.array([[900, 0] * 3, [450, 450] * 3])
    with pytest.raises(InputError, match="no quantum states"):
        assess_and_check(noisy_sums([Counts(LABELS, pauli_bases(1), table)], 1), None)


def test_a_private_fit_of_files_has_no_table_and_ignores_unmeasured_bases():
    result = qsd_flower.fit(LAB, priors={"a": 0.5, "b": 0.5}, privacy={"epsilon": 2, "shots": 2})
    assert result.summary["privacy"] == {"epsilon": 2, "delta": 0}
    assert result.labs.empty and "in Y" in result.summary["missing_bases"]
    assert result.success_probability == pytest.approx(0.5 + np.hypot(0.9, 1) / 4, abs=0.03)
    assert "ε = 2" in Path(result.out, "report.html").read_text()


@pytest.mark.parametrize(
    ("lab", "words", "message"),
    [
        (LAB, "privacy.epsilon=1", "list them"),
        (LAB, "privacy.shots=2", "give privacy.epsilon"),
        (LAB, "privacy.epsilon=1 labels=[a,b] privacy.shots=0", "privacy.shots"),
        (LAB, "privacy.epsilon=0.001 labels=[a,b]", "above the noise"),
        (LAB | {"a": {"Z": {"0": 9.5, "1": 70}}}, "privacy.epsilon=1 labels=[a,b]", "whole"),
    ],
)
def test_refusals(lab, words, message):
    with pytest.raises(InputError, match=message):
        qsd_flower.fit(lab, overrides=words.split())


def test_a_share_of_pooled_folds_is_as_if_the_lab_had_split_its_own_shots(rng):
    own = np.full((1, 4000), 30)
    folds = split(own + 20, rng)
    mine = share_of(own, folds, rng)
    assert (mine.sum(axis=0) == own).all() and (mine <= folds).all()
    assert mine.var() == pytest.approx(30 * 0.1 * 0.9, rel=0.05)
    assert abs(np.corrcoef(mine.ravel(), (folds - mine).ravel())[0, 1]) < 0.03
