import numpy as np

from qsd_flower.simulation.labels import Datasets
from qsd_flower.simulation.world import Population


def datasets(seed):
    return Datasets(Population(seed, [0.3, 0.7], sigma=1.0), np.arange(4), 20, 5, 6)


def test_equal_datasets_are_shared_and_a_learner_cannot_alter_them():
    first = datasets(1).shared()
    assert datasets(1).shared() is first
    assert datasets(2).shared() is not first
    first.labels(2)[:] = 9
    assert (first.labels(2) == datasets(1).labels(2)).all()
    assert (first.labels(3) == datasets(1).labels(3)).all()
