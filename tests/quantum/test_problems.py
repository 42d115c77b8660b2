import math

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix
from support import random_states

import qsd_flower
from qsd_flower.errors import InputError
from qsd_flower.quantum.coherent import heterodyne_success, homodyne_success, psk_kets
from qsd_flower.quantum.optimum import optimal_povm, success_probability
from qsd_flower.quantum.problems import load_problem


def optimum(name, **settings):
    weighted = load_problem(name, settings).ensemble().weighted
    return success_probability(optimal_povm(weighted), weighted)


@pytest.mark.parametrize("order", [2, 3, 8, 64])
@pytest.mark.parametrize("photons", [1e-6, 0.3, 7, 1000])
def test_coherent_states_keep_their_overlaps(order, photons):
    kets, phases = psk_kets(order, photons), np.exp(2j * np.pi * np.arange(order) / order)
    overlaps = np.exp(photons * (np.outer(phases.conj(), phases) - 1))
    np.testing.assert_allclose(kets.conj() @ kets.T, overlaps, atol=1e-11)


def test_bpsk_meets_helstrom_and_its_receiver_is_homodyne():
    assert optimum("bpsk", photons=0.3) == pytest.approx((1 + (1 - math.exp(-1.2)) ** 0.5) / 2)
    title, success = load_problem("bpsk", {"photons": 0.3}).receiver()
    assert (title, success) == ("Homodyne", pytest.approx(1 - math.erfc(0.6**0.5) / 2))


def test_homodyne_moves_its_threshold_with_the_priors():
    mean, threshold = 0.4**0.5, math.log(0.15 / 0.85) / (4 * 0.4**0.5)
    error = 0.85 * math.erfc(mean - threshold) + 0.15 * math.erfc(mean + threshold)
    assert homodyne_success(0.2, np.array([0.85, 0.15])) == pytest.approx(1 - error / 2)


def test_heterodyne_matches_a_closed_form_and_sampling(rng):
    qpsk = (1 - math.erfc(0.75**0.5) / 2) ** 2
    assert load_problem("psk", {"photons": 1.5}).receiver().success == pytest.approx(qpsk)
    priors, points = np.array([0.6, 0.02, 0.38, 0, 0]), 0.8 * np.exp(0.4j * np.pi * np.arange(5))
    sent = rng.choice(5, 200_000, p=priors)
    seen = points[sent] + rng.normal(0, 0.5**0.5, (len(sent), 2)) @ [1, 1j]
    named = (priors * np.exp(-(np.abs(seen[:, None] - points) ** 2))).argmax(axis=1)
    assert heterodyne_success(0.64, priors) == pytest.approx((named == sent).mean(), abs=0.005)


def test_copies_are_tensor_powers(rng):
    states = random_states(rng, 2, 2, rank=2)
    copied = load_problem(list(states), {"problem.copies": 3}).ensemble()
    one = DensityMatrix(states[1])
    np.testing.assert_allclose(copied.states[1], one.tensor(one).tensor(one).data, atol=1e-12)
    with pytest.raises(InputError, match="copies: 7 of dimension 2"):
        load_problem(list(states), {"problem.copies": 7}).ensemble()


@pytest.mark.parametrize("copies", [2, 6, 7, 300])
def test_any_number_of_copies_of_pure_states_meets_helstrom(copies):
    overlap = math.cos(0.05) ** (2 * copies)
    assert optimum("two_states", angle=0.1, copies=copies) == pytest.approx(
        (1 + (1 - overlap) ** 0.5) / 2
    )


def test_copies_of_a_coherent_state_are_one_brighter_state():
    kets = list(psk_kets(3, 0.2))
    assert optimum("psk", order=3, photons=0.2, copies=2) == pytest.approx(optimum(kets, copies=2))


def test_a_run_takes_copies_and_coherent_states(run):
    copied = run("problem.copies=2", "method=tomography", repeats=2)
    assert copied.optimal_success == pytest.approx((1 + 0.75**0.5) / 2)
    again = qsd_flower.run(config=copied.out / "config.yaml")
    assert again.rounds.equals(copied.rounds)
    assert run("problem=bpsk", "method=tomography").angular_distance.mean < 0.05
