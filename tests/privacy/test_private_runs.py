import shutil

import numpy as np
import pytest
from support import CHECKOUT, pauli_probabilities, random_states

import qsd_flower
from qsd_flower.config.settings import resolve
from qsd_flower.learning.methods.noisy_states import states_from_noisy
from qsd_flower.quantum.designs import basis_names
from qsd_flower.reporting.describe import describe_run


def test_the_papers_problem_at_epsilon_1(run):
    result = run(privacy={"epsilon": 1}, repeats=2000, seed=3)
    assert (result.summary["method"], result.shots) == ("tomography", 2000)
    assert 0.028 < result.angular_distance.mean < 0.04  # one release with no noise gives 0.026
    assert result.summary["privacy"] == {"epsilon": 1, "delta": 0}
    assert result.shot_noise_bound is None
    assert "ε = 1, δ = 0" in describe_run(result)


def test_the_gaussian_spends_delta(run):
    result = run("privacy.epsilon=2", "method=tomography", "method.shots=18", problem="bell_pair")
    assert result.summary["privacy"] == {"epsilon": 2, "delta": 1e-6}
    assert result.optimal_success - result.success_probability.mean < 0.02


@pytest.mark.parametrize(
    ("values", "rounds"),
    [
        ({}, 1),
        ({"samples": 1000}, 4),
        ({"samples": 1000, "privacy.masks": False}, 2),
        ({"samples": 1000, "problem": "trine"}, 1),
        ({"participation": 0.3}, 2),
        ({"sync_every": 5}, 20),
        ({"device": "files"}, 1),
        ({"device": "files", "privacy.epsilon": 100}, 3),
    ],
)
def test_the_number_of_releases(values, rounds):
    assert resolve({"privacy.epsilon": 1} | values).job.task.rounds == rounds


def test_a_named_method_is_never_replaced():
    with pytest.raises(qsd_flower.InputError, match="use method=tomography"):
        resolve({"privacy.epsilon": 1, "method": "fedavg"})


@pytest.mark.parametrize("epsilon", [0.001, 1000])
@pytest.mark.parametrize("words", ["", "problem=trine", "problem=bell_pair", "ansatz=rotation"])
@pytest.mark.filterwarnings("error")
def test_a_few_shots_give_a_measurement_under_any_noise(run, epsilon, words):
    few = "clients=2 'samples=[1,3]' sync_every=2 prior=observed repeats=30".replace("'", "")
    result = run(*f"{few} {words} privacy.epsilon={epsilon}".split())
    assert 0.2 < result.success_probability.mean <= result.optimal_success
    assert np.isfinite(result.measurement.povm).all()


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_exact_counts_give_back_the_state(qubits, rng):
    (state,) = random_states(rng, 1, 2**qubits, rank=2)
    shots = rng.uniform(1e7, 2e7, (1, 3**qubits))
    chances = np.array([pauli_probabilities(state, basis) for basis in basis_names(qubits)])
    found = states_from_noisy(shots[..., None] * chances, shots, 1.0, 2**qubits)
    np.testing.assert_allclose(found[0], state, atol=1e-4)


def test_a_sweep_compares_one_method_in_the_swept_columns():
    words = "privacy.epsilon=null,1,4", "privacy.masks=true,false", "device=numpy", "repeats=5"
    result = qsd_flower.sweep(*words)
    assert list(result.results)[:3] == ["privacy.epsilon", "privacy.masks", "angular_distance_mean"]
    assert {one.summary["method"] for one in result.runs} == {"tomography"}
    assert "ε = 4, δ = 0" in (result.out / "report.html").read_text()


def test_private_rows_stand_beside_those_of_version_1():
    shutil.copytree(CHECKOUT / "tests/fixtures/version_1/sweep", "old")
    table = qsd_flower.sweep("privacy.epsilon=1", "privacy.masks=true,false", out="old").results
    assert [key for key in table if "privacy" in key] == ["privacy.masks", "privacy.epsilon"]
    assert table["privacy.epsilon"].isna().tolist() == [True, True, False, False]
    assert table["privacy.masks"].tolist() == [True, True, True, False]


def test_the_study_orders_its_series():
    rows = qsd_flower.reproduce("privacy", repeats=200).comparison.set_index("case").measured
    cases = (
        "no noise: privacy.epsilon=None",
        "masks: privacy.epsilon=1",
        "no masks: privacy.epsilon=1",
    )
    assert rows[list(cases)].is_monotonic_increasing
