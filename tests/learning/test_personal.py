"""Labs whose states differ: their own measurements, and the weighting of the common one."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_density_matrix

import qsd_flower
from qsd_flower.learning.methods import random_effects
from qsd_flower.learning.methods.method import Task
from qsd_flower.learning.methods.pauli_personal import PauliPersonal
from qsd_flower.learning.methods.pauli_tomography import basis_change
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.store.identity import revised_rules

UNEVEN = {"p": [0.0] * 5 + [0.6] * 5}


def excess(run, *words, method="personal", **settings):
    result = run(*words, method=method, score_on="own", **settings)
    return result.optimal_success - result.success_probability.mean


def turned(most):
    return {"p": 0.075, "over_rotation": np.linspace(-most, most, 10).tolist()}


@pytest.mark.parametrize(("most", "limit"), [(0, 0.0004), (0.25, 0.003), (1.2, 0.008)])
def test_each_lab_is_near_its_own_optimum(run, most, limit):
    assert 0 < excess(run, noise=turned(most), repeats=100) < limit


@pytest.mark.parametrize("words", ["participation=0.5", "sync_every=100", "prior=observed"])
def test_it_beats_one_measurement_for_labs_that_are_turned(run, words):
    own, common = (
        excess(run, words, method=method, noise=turned(0.8))
        for method in ("personal", "tomography")
    )
    assert own < common / 2


def test_in_the_pauli_bases_it_borrows_only_from_labs_that_are_alike(run):
    def ratio(most):
        words = ("problem=trine", "sync_every=50", "repeats=30")
        own, common = (
            excess(run, *words, method=method, noise=turned(most))
            for method in ("personal", "tomography")
        )
        return own / common

    assert ratio(0) < 1.5
    assert ratio(0.8) < 0.4


@pytest.mark.parametrize(("qubits", "classes"), [(1, 2), (2, 3), (3, 2)])
def test_exact_counts_give_back_complex_states(qubits, classes):
    size, scheme = 2**qubits, PauliPersonal(shots=1)
    task = Task(basis_change(qubits), size, classes, 1, 1, 1)
    states = np.array([random_density_matrix(size, seed=k).data for k in range(classes)])
    counts = pauli_bases(qubits).probabilities(states).reshape(1, 1, classes, -1, size)
    shots, signal = scheme.evidence(task, counts, {})
    vectors = signal / shots[..., 0]
    last_y = SparsePauliOp("I" * (qubits - 1) + "Y").to_matrix()
    assert vectors[0, 0, 0, 1] == pytest.approx(np.trace(last_y @ states[0]).real)
    received = {"offset": 0, "priors": np.full((1, 1, classes), 1 / classes)}
    assert np.allclose(scheme.measurements(task, vectors, received).states[0, 0], states)


def test_the_spread_is_recovered_from_sums(rng):
    labs, way = 20_000, np.array([1.0, -2.0, 0.5, 0.0])
    shots = rng.choice([0.0, 5.0, 200.0], (labs, 1, 1, 4))
    vectors = 0.3 + rng.normal(0, 0.1, (labs, 1, 1, 1)) * way
    signal = shots * vectors + rng.normal(0, np.sqrt(shots))
    moments = random_effects.moments(shots[..., None], signal)
    factors = np.stack([0 * moments["factors"], moments["factors"]], axis=-2)
    moments["products"] = random_effects.change_in_products(factors)
    totals = {name: array.sum(axis=0) for name, array in moments.items()}
    shapes = np.array([np.outer(way, way), np.eye(4)])[:, None, None]
    mean = np.full((1, 1, 4), 0.3)
    spread = random_effects.fitted_spread(totals, mean, np.ones_like(mean), shapes)
    assert np.allclose(spread, 0.01 * shapes[0], atol=0.002)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("objective=minimax", "takes min_error, costs or exclusion"),
        ("privacy.epsilon=1", "method=personal cannot give it"),
        ("ansatz=layered", "not an ansatz's angles"),
    ],
)
def test_what_it_cannot_do_is_refused(run, words, cause):
    with pytest.raises(qsd_flower.InputError, match=cause):
        run(words, method="personal")


@pytest.mark.parametrize(
    "words",
    ["method=balanced", "method=tomography", "method=tomography ansatz=rotation fit_ansatz=false"],
)
def test_uneven_noise_and_skew_do_not_bias_the_common_axis(run, words):
    result = run(*words.split(), noise=UNEVEN, samples=2000, sync_every=100, repeats=200)
    assert result.angular_distance.mean < 0.065


def test_only_rows_of_labs_that_differ_are_revised(run):
    even, uneven = (
        run(method="tomography", noise=noise, repeats=1).config for noise in ({"p": 0.3}, UNEVEN)
    )
    assert not revised_rules(even)
    assert revised_rules(uneven) == {"the weighting of labs that differ"}


def test_it_follows_another_linear_objective(run):
    result = run("method=personal", "problem=trine", "objective=exclusion", repeats=5)
    assert result.success_probability.mean < 0.02  # it names a state that was not sent
