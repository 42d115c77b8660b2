import numpy as np
import pytest
from scipy.special import logit

from qsd_flower.simulation.dataset import Datasets
from qsd_flower.simulation.world import Population


def dataset(priors=(0.7, 0.3), sigma=1, class_ratio=None, samples=2000, per_round=2000):
    population = Population(0, list(priors), sigma, class_ratio)
    return Datasets(population, np.arange(3), samples, per_round, repeats=1000)


def test_two_class_shares_are_logit_normal():
    logits = logit((dataset().labels(1) == 0).mean(axis=0))
    assert (logits.mean(), logits.std()) == pytest.approx((logit(0.7), 1), abs=0.06)


def test_with_more_classes_each_has_its_own_bias():
    labels = dataset(priors=np.array([0.5, 0.25, 0.25, 0]), sigma=0.5).labels(1)
    ratios = np.log((labels == 0).mean(axis=0) / (labels == 2).mean(axis=0))
    assert (ratios.mean(), ratios.std()) == pytest.approx((np.log(2), 0.5**0.5), abs=0.05)
    assert labels.max() == 2


def test_class_ratio_is_exact_and_the_short_last_round_is_used():
    exact = dataset(class_ratio=0.25, samples=12, per_round=5)
    rounds = [exact.labels(round_) for round_ in (1, 2, 3, 4)]
    assert list(map(len, rounds)) == [5, 5, 2, 0]
    assert ((np.concatenate(rounds) == 0).sum(axis=0) == 3).all()
