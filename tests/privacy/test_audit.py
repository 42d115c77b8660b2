"""Neighbouring datasets, through the method's own `train` and the noise of the honest labs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from qsd_flower.config.settings import resolve
from qsd_flower.learning.batch import Batch, measuring
from qsd_flower.streams import Streams

TRIALS, SHARES = 60_000, 5


def protocol_for(problem, shots, repeats=1, **privacy):
    values = {f"privacy.{key}": value for key, value in ({"epsilon": 1} | privacy).items()}
    values |= {"method": "tomography", "method.shots": shots, "problem": problem}
    return resolve(values | {"device": "numpy", "repeats": repeats}).job.protocol


def reply(protocol, labels, outcomes):
    """Of one lab with `labels` (samples, repeats) that sees `outcomes` (shots, repeats)."""
    method, task = protocol.learner, protocol.task
    streams = Streams(0, "test", 1, np.array([0]), task.repeats)
    batch = Batch(labels[:, None], task.classes, 1, streams)
    received = method.instruct(task, method.start(task, None))
    with measuring(lambda *_: outcomes):
        return method.train(task, batch, received)["counts"][0].astype(int)


@pytest.mark.parametrize("problem", ["zero_plus", "trine", "bell_pair"])
@pytest.mark.parametrize("shots", [1, 2, 3, 7, 9, 20])
def test_neighbours_reach_the_sensitivity_and_never_pass_it(problem, shots, rng):
    protocol = protocol_for(problem, shots, repeats=200)
    task, replaced = protocol.task, rng.integers(8, size=200)
    labels = rng.integers(task.classes, size=(2, 8, 200))
    outcomes = rng.integers(task.dimension, size=(2, 8 * shots, 200))
    is_replaced = np.arange(8)[:, None] == replaced
    other = np.where(is_replaced, *labels), np.where(is_replaced.repeat(shots, 0), *outcomes)
    if shots > 3:  # the worst case has each sample's shots all alike
        outcomes = outcomes[:, ::shots].repeat(shots, axis=1)
        other = other[0], np.where(is_replaced.repeat(shots, 0), *outcomes)
    moved = (reply(protocol, labels[1], outcomes[1]) - reply(protocol, *other)).reshape(200, -1)
    worst = [np.linalg.norm(moved, order, axis=1).max() for order in (1, 2)]
    assert worst == pytest.approx(list(protocol.learner.sensitivity(task)))


def lower_bound(hits, false_alarms, delta):
    """On ε, from Clopper-Pearson limits that each fail once in 1,000."""
    least = stats.beta.ppf(0.001, hits, TRIALS - hits + 1)
    most = stats.beta.ppf(0.999, false_alarms + 1, TRIALS - false_alarms)
    return np.log(np.maximum(np.nan_to_num(least) - delta, 1e-12) / np.nan_to_num(most, nan=1))


def audit(protocol, noise, rng):
    labels, outcomes = np.zeros((2, 4, 1), int), np.zeros((4 * protocol.learner.shots, 1), int)
    labels[1, 0] = 1
    first, second = (reply(protocol, own, outcomes).ravel() for own in labels)
    first, second = first[first != second], second[first != second]  # no other cell tells anything
    power = 2 if noise.spent.delta else 1

    def evidence(truth):
        seen = truth + noise.simulate((SHARES, TRIALS, len(truth)), rng).sum(axis=0)
        return np.sort((abs(seen - second) ** power - abs(seen - first) ** power).sum(axis=1))

    def bounds(thresholds):
        passed = (TRIALS - evidence(truth).searchsorted(thresholds) for truth in (first, second))
        return lower_bound(*passed, noise.spent.delta)

    thresholds = np.unique(evidence(first))
    return bounds(thresholds[bounds(thresholds).argmax()])  # on fresh draws


@pytest.mark.parametrize(
    ("problem", "shots", "delta"),
    [("zero_plus", 2, 0), ("trine", 1, 0), ("bell_pair", 5, 1e-3)],
    ids=["planar laplace", "pauli laplace", "pauli gaussian"],
)
def test_the_audit_passes_and_fails_with_half_the_noise(problem, shots, delta, rng):
    protocol = protocol_for(problem, shots, delta=delta)
    noise = protocol.noise(SHARES)
    assert noise.spent == (1, delta)
    whole, half = (audit(protocol, replace(noise, scale=noise.scale / by), rng) for by in (1, 2))
    assert 0.4 < whole <= 1 < half
