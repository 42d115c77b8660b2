import numpy as np
import pytest

from qsd_flower.errors import InputError
from qsd_flower.learning.aggregation import circular_median, dissent, trimmed_mean
from qsd_flower.learning.methods.tomography import Tomography
from qsd_flower.simulation.world import Population

METHODS = [
    *(f"method={name}" for name in ["fedavg", "fedprox", "fedadam", "scaffold", "balanced"]),
    *(f"method={name}" for name in ["local", "tomography", "personal", "central"]),
    "method.average=median method.momentum=0.5",
    "method.average=trimmed",
    "clients=1",
    "method=tomography problem=trine",
    "method=personal ansatz=rotation fit_ansatz=false",
    "method=tomography objective=minimax",
    "method=tomography objective=minimax ansatz=rotation fit_ansatz=false",
    "method=tomography objective=error_limit objective.limit=0.2 ansatz=rotation fit_ansatz=false",
]


def attendance(result):
    """(repeats, rounds, labs)."""
    population, config = Population(0, [0.5, 0.5], dropout=result.config["dropout"]), result.config
    labs, rounds = np.arange(config["clients"]), range(1, result.summary["rounds"] + 1)
    return np.array([population.present(one, labs, config["repeats"]) for one in rounds]).transpose(
        2, 0, 1
    )


@pytest.mark.parametrize("words", METHODS)
def test_a_round_with_nobody_costs_nothing_and_changes_nothing(run, words):
    result = run("clients=2", *words.split(), samples=20, repeats=16, dropout=0.6)
    is_heard = attendance(result).any(axis=2)
    assert not is_heard[:, 0].all()
    shots, success = (
        result.rounds[name].to_numpy(float).reshape(16, -1)
        for name in ("shots", "success_probability")
    )
    assert ((np.diff(shots, prepend=0) > 0) == is_heard).all()
    assert np.isfinite(success).all()
    is_iterated = "problem" in words or "ansatz" in words  # its accuracy follows the fullest repeat
    tolerance = 2e-3 if is_iterated else 1e-5
    np.testing.assert_allclose(np.diff(success)[~is_heard[:, 1:]], 0, atol=tolerance)
    assert np.abs(np.diff(success)[is_heard[:, 1:]]).max() > 0.001


@pytest.mark.parametrize("words", METHODS[:12])
def test_a_repeat_that_nobody_missed_is_as_without_dropout(run, words):
    def last(dropout):
        settings = {"samples": 3, "sync_every": 1, "repeats": 30, "dropout": dropout}
        result = run("clients=3", *words.split(), **settings, out=f"out-{dropout}")
        return result, result.rounds.success_probability.to_numpy()[2::3]

    (result, dropped), (_, whole) = last(0.15), last(0)
    is_full = attendance(result).all(axis=(1, 2))
    assert is_full.any()
    np.testing.assert_allclose(dropped[is_full], whole[is_full], atol=1e-5)
    assert not np.allclose(dropped, whole)


def test_shots_and_the_bound_count_only_present_labs(run):
    result = run(method="tomography", dropout=0.5, sigma=0, repeats=200)
    assert result.shots == pytest.approx(10 * attendance(result).sum() / 200)
    assert result.summary["messages"] == pytest.approx(2 * attendance(result).sum() / 200)
    assert result.shots == pytest.approx(1000, rel=0.02)
    whole = run(method="tomography", sigma=0, repeats=200, out="whole")
    assert result.shot_noise_bound == pytest.approx(2**0.5 * whole.shot_noise_bound, rel=0.02)


def test_robust_averages_are_those_of_the_present_labs(rng):
    angles, record = rng.normal(size=(7, 20, 2)), rng.normal(size=(7, 20))
    present, samples = rng.random((7, 20)) < 0.7, rng.integers(1, 3, 7)
    weights = samples[:, None] * present
    for repeat, here in enumerate(present.T):
        own = angles[here, repeat, None], samples[here]
        np.testing.assert_allclose(
            circular_median(angles, weights)[repeat], circular_median(*own)[0]
        )
        np.testing.assert_allclose(
            trimmed_mean(angles, weights, record, 0.4)[repeat],
            trimmed_mean(*own, record[here, repeat, None], 0.4)[0],
        )
        np.testing.assert_allclose(dissent(angles, present)[here, repeat], dissent(own[0])[:, 0])


class OwnAggregate(Tomography):
    def aggregate(self, task, state, replies, priors):
        return super().aggregate(task, state, replies, priors)


def test_what_could_be_wrong_is_refused(run):
    with pytest.raises(InputError, match="takes_dropout"):
        run(method=OwnAggregate(shots=2), dropout=0.1)
    with pytest.raises(InputError, match="adds no noise"):
        run("privacy.epsilon=1", dropout=0.1)
