import numpy as np
import pytest

from qsd_flower.devices.born import NumpyDevice


class Coarse(NumpyDevice):
    def measure(self, circuit, labels, angles, rng):
        return super().measure(circuit, labels, np.round(angles), rng)


@pytest.mark.parametrize(
    ("settings", "applies"),
    [
        ({"noise.p": 0.2}, True),
        ({"noise.p": [0.2, 0.2], "device": "aer"}, True),
        ({"noise.p": [0, 0.6]}, False),
        ({"noise.readout": 0.1}, False),
        ({"faults.labs": 1}, False),
        ({"device": Coarse()}, False),
    ],
)
def test_the_bound_is_given_only_where_it_applies(run, settings, applies):
    result = run(clients=2, samples=5, **settings)
    assert (result.shot_noise_bound is not None) == applies
    assert result.per_round.shot_noise_bound.notna().all() == applies


@pytest.mark.parametrize("seed", range(6))
def test_the_interval_of_success_ends_at_the_optimum(run, seed):
    result = run(seed=seed, repeats=20)
    low, high = result.success_probability.ci95
    assert low < result.success_probability.mean < high <= result.optimal_success


def test_learners_on_their_own_are_averaged(run):
    scores = run(method="local", clients=200, repeats=3, samples=1).rounds
    np.testing.assert_allclose(scores.success_probability, 0.5, atol=0.08)  # random angles
    np.testing.assert_allclose(scores.angular_distance, np.pi / 2, atol=0.3)
