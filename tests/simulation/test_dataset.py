import numpy as np
import pytest
from scipy.special import logit

from qsd_flower.config.settings import resolve
from qsd_flower.errors import InputError, Refusal
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.simulation.dataset import Dataset
from qsd_flower.simulation.labels import Datasets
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


def test_dirichlet_shares_have_its_mean_and_variance():
    priors = np.array([0.6, 0.3, 0.1, 0])
    population = Population(0, priors.tolist(), dirichlet=0.5)
    labels = Datasets(population, np.arange(3), 1000, 1000, repeats=1000).labels(1)
    shares = np.array([(labels == label).mean(axis=0).ravel() for label in range(4)])
    np.testing.assert_allclose(shares.mean(axis=1), priors, atol=0.015)
    np.testing.assert_allclose(shares.var(axis=1), priors * (1 - priors) / 3, atol=0.005)


def test_each_lab_may_have_its_own_sigma_or_ratio():
    exact = dataset(class_ratio=[0, 0.25, 1], samples=8).labels(1)
    assert ((exact == 0).sum(axis=0).T == [0, 2, 8]).all()
    mixed = dataset(sigma=[0, 3, 1], samples=20).labels(1)
    for lab, sigma in enumerate([0, 3, 1]):
        assert (mixed[:, lab] == dataset(sigma=sigma, samples=20).labels(1)[:, lab]).all()


class OneClass(Dataset):
    size: int = 2

    def shares(self, lab, rng):
        return np.eye(self.size)[0]


def test_a_users_dataset_is_used_and_checked(run):
    notes = run(dataset=OneClass(), samples=5).summary["notes"]
    assert any("100.0% of the repeats" in note for note in notes)
    with pytest.raises(InputError, match="shares must have shape"):
        run(dataset=OneClass(size=3), out="wrong")


def test_a_lab_imports_only_the_datasets_that_it_allows():
    told = Population(0, [0.5, 0.5], dataset={"_target_": "elsewhere.Dataset"})
    protocol = resolve({}).job.protocol
    with pytest.raises(Refusal, match="not among the components"):
        LabPolicy(partition_id=0).population(protocol, told)
    assert (
        LabPolicy(partition_id=0, dirichlet=1).population(protocol, told).rule.name == "imbalanced"
    )
