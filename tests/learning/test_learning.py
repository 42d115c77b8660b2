from functools import partial

import numpy as np
import pytest
from support import pauli_probabilities, random_states, success

from qsd_flower.devices.born import BlockMeter, Sources
from qsd_flower.inference.estimation import estimate_states
from qsd_flower.learning import aggregation
from qsd_flower.learning.batch import Batch, measuring
from qsd_flower.learning.gradients import GRADIENTS, Sample
from qsd_flower.learning.optimizers import adam
from qsd_flower.quantum.ansatz import OneQubit
from qsd_flower.quantum.noise import Source
from qsd_flower.quantum.paulis import basis_names
from qsd_flower.streams import Streams


@pytest.mark.parametrize("shots", [1, 3])
@pytest.mark.parametrize("name", ["two_shot", "gated", "spsa"])
def test_gradient_estimates_have_the_right_mean_and_cost(rng, name, shots):
    circuit, repeats = OneQubit(["rz", "ry"]).circuit(1, 2), 200_000
    states, theta = random_states(rng, 2, 2, rank=1), np.array([0.7, 2.1])
    streams = partial(Streams, 0, round_=1, labs=np.arange(1), repeats=repeats)
    meter = BlockMeter(Sources([Source(np.array(states))]), slice(None), repeats, streams)
    batch = Batch(np.ones((1, 1, repeats), np.uint8), 2, 1, streams("learner"))
    sample = Sample(batch, circuit, batch.labels.ravel(), shots)
    with measuring(meter.measure):
        estimate = GRADIENTS[name].estimate(sample, np.tile(theta, (repeats, 1))).mean(axis=0)
    assert meter.shots.max() == shots * GRADIENTS[name].most_circuits(2)

    def error(at):
        return 1 - success(circuit.povm(at[None], 2)[0], states, [0, 1])

    slope = (
        np.array([error(theta + step) - error(theta - step) for step in 1e-6 * np.eye(2)]) / 2e-6
    )
    if name == "spsa":  # the slope, smoothed over the other angle's two shifts
        expected, cost = slope * np.cos(np.pi / 8**0.5), 2
        assert estimate[0] == pytest.approx(expected[0], abs=0.005)
        assert estimate @ slope > 0
    else:
        gate, spent = (error(theta), 1 - (1 - error(theta)) ** shots) if name == "gated" else (1, 1)
        cost = (name == "gated") + 4 * spent
        np.testing.assert_allclose(estimate, gate * slope, atol=0.005)
    assert meter.shots.mean() == pytest.approx(shots * cost, rel=0.01)


def test_adam_is_kingma_and_bas():
    moments = np.zeros((2, 1, 1))
    assert adam(np.array([[0.5]]), moments, 1).item() == pytest.approx(1)
    mean, square = (0.09 * 0.5 - 0.1 * 0.2) / 0.19, (0.000999 * 0.25 + 0.001 * 0.04) / 0.001999
    assert adam(np.array([[-0.2]]), moments, 2).item() == pytest.approx(mean / square**0.5)


def test_averages_respect_the_circle_and_the_weights():
    def average(function, angles, weights):
        return function(np.array(angles)[:, None, None], np.array(weights)).item()

    assert average(aggregation.circular_mean, [0.1, 6.2], [1, 1]) == pytest.approx(3.15 - np.pi)
    assert average(aggregation.circular_mean, [0, np.pi / 2], [1, 3]) == pytest.approx(np.arctan(3))
    assert average(aggregation.circular_median, [6.2, 0.1, 2.5], [1, 1, 1]) == pytest.approx(0.1)
    assert average(aggregation.circular_median, [0.0, 0.1, 0.3, 2], [1] * 4) == pytest.approx(0.2)
    assert average(aggregation.circular_median, [0.0, 0.1, 0.3], [5, 1, 1]) == pytest.approx(0)


def test_averages_turn_with_their_angles(rng):
    angles, weights = rng.normal(0, 0.7, (7, 200, 3)), rng.integers(1, 9, 7)
    turn = rng.uniform(-20, 20, (200, 3))
    for average in (aggregation.circular_mean, aggregation.circular_median):
        moved = average(angles + turn, weights) - average(angles, weights)
        np.testing.assert_allclose(aggregation.wrap(moved - turn), 0, atol=1e-9)


@pytest.mark.parametrize(("qubits", "rank"), [(1, 1), (1, 2), (2, 1), (2, 4), (3, 2), (4, 1)])
def test_exact_frequencies_give_back_the_state(rng, qubits, rank):
    (state,) = random_states(rng, 1, 2**qubits, rank)
    table = np.array([pauli_probabilities(state, basis) for basis in basis_names(qubits)])
    table *= rng.integers(50, 500, (len(table), 1))
    estimate, unseen = estimate_states(np.array([table, 0 * table]), tolerance=1e-6)
    np.testing.assert_allclose(estimate, state, atol=3e-3)
    np.testing.assert_allclose(unseen, np.eye(2**qubits) / 2**qubits)
