import numpy as np
import pytest

from qsd_flower.reporting.describe import describe_run

BEST = (1 + 0.5**0.5) / 2
TURNED = {"clients": 2, "sigma": 0, "noise.over_rotation": [1.2, -1.2], "repeats": 8}


def test_labs_alone_reach_their_own_optimum_and_the_pooled_figure_stands_beside_it(run):
    result = run(method="local", samples=300, score_on="own", **TURNED)
    assert result.optimal_success == pytest.approx(BEST) == result.own_optimum
    assert result.pooled_optimum == pytest.approx(0.5 + np.cos(1.2) * (BEST - 0.5))
    assert result.success_probability.mean == result.own_success.mean > 0.82
    assert result.pooled_success.mean < 0.58
    assert result.angular_distance.mean < 0.35
    assert result.summary["helstrom_angle"] == pytest.approx((np.pi / 4 - 1.2) % (2 * np.pi))
    assert (result.out / "axes.csv").exists()
    assert result.per_round.pooled_success_mean.iloc[-1] == pytest.approx(
        result.pooled_success.mean
    )
    assert f"{result.pooled_success.mean:.4f}" in describe_run(result)


def test_a_common_angle_is_scored_at_each_lab_behind_its_own_detector(run):
    turns, flips = np.array([0.3, -0.9, 0.3]), np.array([0, 0.2, 0.1])
    noise = {"over_rotation": turns.tolist(), "readout": flips.tolist()}
    result = run(clients=3, samples=[5, 20, 10], noise=noise, score_on="own", repeats=4)
    angle = result.rounds.theta.to_numpy()[:, None] + turns
    lead = (np.cos(angle) + np.sin(angle)) / 4
    expected = 0.5 + (1 - 2 * flips) * lead
    np.testing.assert_allclose(result.rounds.own_success, expected.mean(axis=1), atol=1e-6)
    pooled = np.average(expected, 1, [5, 20, 10])
    np.testing.assert_allclose(result.rounds.pooled_success, pooled, atol=1e-6)
    distance = np.arccos(np.cos(angle - np.pi / 4)).mean(axis=1)
    np.testing.assert_allclose(result.rounds.angular_distance, distance, atol=1e-5)


def test_with_equal_samples_a_common_povm_has_one_success(run):
    noise = {"readout": [0, 0.2], "damping": [0.3, 0]}
    result = run(problem="trine", method="tomography", clients=2, samples=30, noise=noise)
    np.testing.assert_allclose(result.rounds.own_success, result.rounds.success_probability)


def test_every_lab_must_keep_a_limit(run):
    limit = {"name": "neyman_pearson", "limit": 0.1}
    result = run(method="tomography", objective=limit, score_on="own", samples=20, **TURNED)
    assert result.value == result.own_value.mean
    assert result.optimal_value == pytest.approx(0.8, abs=1e-6)
    assert result.limit["value"] > result.summary["pooled_limited"]["mean"]


def test_labs_that_are_alike_have_one_figure(run):
    assert run(samples=5, score_on="own", noise={"p": [0.1] * 10}).own_success is None
