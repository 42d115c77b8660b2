import json
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from support import random_states, success, success_on_aer

import qsd_flower
from qsd_flower.quantum.optimum import optimal_povm, upper_bound


def assert_certified(solution):
    povm, ensemble = solution.povm, solution.ensemble
    np.testing.assert_allclose(povm.sum(axis=0), np.eye(ensemble.dimension), atol=1e-10)
    assert np.linalg.eigvalsh(povm).min() > -1e-10
    scored = success(povm, ensemble.states, ensemble.priors)
    assert scored == pytest.approx(solution.success_probability, abs=1e-12)
    assert -1e-12 < solution.upper_bound - scored < 1e-6
    assert scored**2 - 1e-6 <= solution.pretty_good_success <= scored + 1e-7


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        ("zero_plus", 0.5 + np.sqrt(2) / 4),
        ("bell_pair", 0.5 + np.sqrt(2) / 4),
        ("two_states", 0.5 + np.sin(0.5) / 2),
        ("trine", 2 / 3),
        ("bb84", 0.5),
        ("tetrahedron", 0.5),
        ("bell", 1),
    ],
)
def test_built_in_problems_have_their_closed_forms(problem, optimum):
    solution = qsd_flower.solve(problem)
    assert solution.success_probability == pytest.approx(optimum, abs=1e-8)
    assert_certified(solution)


def test_two_complex_kets_meet_helstrom(rng):
    for _ in range(20):
        a, b = random_states(rng, 2, 5, rank=1)
        prior = rng.uniform()
        expected = (1 + np.sqrt(1 - 4 * prior * (1 - prior) * np.trace(a @ b).real)) / 2
        found = qsd_flower.solve([a, b], [prior, 1 - prior]).success_probability
        assert found == pytest.approx(expected, abs=1e-10)


def test_symmetric_kets_meet_the_square_root_measurement(rng):
    amplitudes = np.sqrt(rng.dirichlet(np.ones(5)))
    kets = [amplitudes * np.exp(2j * np.pi * k * np.arange(5) / 7) for k in range(7)]
    solution = qsd_flower.solve(kets)
    assert solution.success_probability == pytest.approx(amplitudes.sum() ** 2 / 7, abs=1e-8)
    assert solution.pretty_good_success == pytest.approx(solution.success_probability, abs=1e-7)


def test_random_ensembles_are_certified(rng):
    for _ in range(60):
        count, dimension = rng.integers(2, 8), rng.integers(2, 10)
        states = random_states(rng, count, dimension, rank=rng.integers(1, dimension + 1))
        assert_certified(qsd_flower.solve(states, rng.dirichlet(np.full(count, 0.7))))


def test_the_largest_dimension(rng):
    assert_certified(qsd_flower.solve(random_states(rng, 3, 64, rank=30)))


def test_degenerate_ensembles(rng):
    a, b, c = random_states(rng, 3, 4, rank=1)
    identical = qsd_flower.solve([a, a, a], [0.2, 0.5, 0.3])
    unused = qsd_flower.solve([a, b, c], [0.5, 0.5, 0])
    guess = qsd_flower.solve([np.eye(4) / 4, b, c], [0.9, 0.05, 0.05])
    close = qsd_flower.solve([(1 - 1e-5) * a + 1e-5 * other for other in (a, b, c)])
    assert identical.success_probability == pytest.approx(0.5)
    assert unused.success_probability == pytest.approx(qsd_flower.solve([a, b]).upper_bound)
    assert guess.success_probability == pytest.approx(0.9)
    for solution in (identical, unused, guess, close):
        assert_certified(solution)


def test_the_bound_holds_for_a_poor_measurement_too(rng):
    weighted = np.array([random_states(rng, 4, 3) for _ in range(30)]) / 4
    best = optimal_povm(weighted)
    optima = [success(povm, 4 * states) for povm, states in zip(best, weighted, strict=True)]
    assert (upper_bound(np.roll(best, 1, axis=0), weighted) > optima).all()
    np.testing.assert_allclose(upper_bound(best, weighted), optima, atol=1e-7)


@pytest.mark.parametrize(("count", "dimension", "rank"), [(2, 4, 2), (6, 4, 1), (4, 3, 2)])
def test_the_exported_circuit_scores_the_optimum_on_aer(rng, count, dimension, rank):
    states = dict(zip("abcdef", random_states(rng, count, dimension, rank), strict=False))
    priors = rng.dirichlet(np.full(count, 20))
    solution = qsd_flower.solve(states, priors, out="best")
    outcomes = json.loads(Path("best/measurement.json").read_text())["outcomes"]
    measured = success_on_aer("best/measurement.qasm", outcomes, states, priors)
    assert measured == pytest.approx(solution.success_probability, abs=0.008)


def test_solve_prints_json_and_keeps_an_earlier_export(cli):
    status, out, _ = cli("solve", "tetrahedron", "--json", "--out", "best")
    printed = json.loads(out)
    assert (status, printed["labels"]) == (0, ["S0", "S1", "S2", "S3"])
    povm = [[[complex(entry) for entry in row] for row in element] for element in printed["povm"]]
    states = qsd_flower.solve("tetrahedron").ensemble.states
    assert success(np.array(povm), states) == pytest.approx(printed["success_probability"])
    status, _, error = cli("solve", "trine", "--out", "best")
    assert (status, "already holds" in error) == (2, True)


def test_confusion_has_states_in_rows():
    confusion = qsd_flower.solve(
        {"zero": "0", "plus": Statevector.from_label("+")}, [1, 0]
    ).confusion
    assert confusion.loc["zero", "zero"] == pytest.approx(1)
    assert confusion.loc["plus", "zero"] == pytest.approx(0.5)


def test_an_export_under_the_home_folder_is_kept_too(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    qsd_flower.solve("trine", out="~/best")
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        qsd_flower.solve("bb84", out="~/best")
