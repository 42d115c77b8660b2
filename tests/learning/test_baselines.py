"""Each baseline against a plain loop from its paper, on exact gradients of the same samples."""

from collections import defaultdict

import numpy as np
import pytest
from federating import SMALL, federate, order_of
from flwr.app import Array, ArrayRecord
from flwr.serverapp.strategy import FedAdam, FedAvg

from qsd_flower import InputError
from qsd_flower.arrays import keyed_rng
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.learning.methods.descent import Descent
from qsd_flower.learning.methods.method import Replies

BASELINES = ["fedprox", "scaffold", "fedadam", "central"]
LABS, REPEATS = 4, 6
UNEVEN = [f"clients={LABS}", "samples=[23,30,12,30]", f"repeats={REPEATS}", "sigma=2"]


def slope(labels, theta):
    """Of the error after RY(θ): sin²(θ/2) on |0⟩, and (1 − sin θ)/2 on |+⟩."""
    return np.where(labels, -np.cos(theta), np.sin(theta)) / 2


def assert_same_angles(ours, theirs):
    assert np.abs(np.angle(np.exp(1j * (np.ravel(ours) - np.ravel(theirs))))).max() < 1e-4


@pytest.fixture
def exact_run(monkeypatch):
    """Each round's final angles, and by lab its first angles and labels (steps, repeats)."""
    seen = defaultdict(list)

    def gradients(self, task, batch, theta):
        seen[batch.round].append((theta[0, :, 0].astype(float), batch.labels[:, 0]))
        for labels in batch.labels:
            yield slope(labels[..., None], theta)

    def call(*words):
        monkeypatch.setattr(Descent, "gradients", gradients)
        rounds, _ = federate(*UNEVEN, *words)
        return [(one.theta, dict(zip(one.labs, seen[one.round], strict=True))) for one in rounds]

    return call


def common_start(rounds):
    return next(iter(rounds[0][1].values()))[0]


@pytest.mark.parametrize("participation", [1, 0.5])
def test_fedprox_is_its_papers_loop(exact_run, participation):
    words = "method=fedprox", "method.lr=0.3", "method.mu=0.7", f"participation={participation}"
    w = None
    for theta, labs in exact_run(*words):
        total = 0
        for own_start, samples in labs.values():
            y = anchor = own_start if w is None else w
            for labels in samples:
                y = y - 0.3 * (slope(labels, y) + 0.7 * (y - anchor))
            total += len(samples) * np.exp(1j * y)
        w = np.angle(total)
        assert_same_angles(theta, w)


@pytest.mark.parametrize("participation", [1, 0.5])
def test_scaffold_is_its_papers_loop(exact_run, participation):
    rates = "method.lr=0.3", "method.server_lr=1.5"
    rounds = exact_run("method=scaffold", *rates, f"participation={participation}")
    x, c, c_of = common_start(rounds), 0, [0] * LABS
    for theta, labs in rounds:
        delta_y, delta_c = [], []
        for i, (_, samples) in labs.items():
            y = x
            for labels in samples:
                y = y - 0.3 * (slope(labels, y) - c_of[i] + c)
            c_plus = c_of[i] - c + (x - y) / (len(samples) * 0.3)
            delta_y.append(y - x)
            delta_c.append(c_plus - c_of[i])
            c_of[i] = c_plus
        x = x + 1.5 * np.mean(delta_y, axis=0)
        c = c + len(labs) / LABS * np.mean(delta_c, axis=0)
        assert_same_angles(theta, x)


def test_fedadam_is_local_sgd_and_flowers_server_step(exact_run, monkeypatch):
    fields = {"lr": 0.2, "server_lr": 0.6, "beta_1": 0.8, "beta_2": 0.95, "tau": 0.01}
    rounds = exact_run("method=fedadam", *(f"method.{k}={v}" for k, v in fields.items()))
    flower, x = FedAdam(eta=0.6, beta_1=0.8, beta_2=0.95, tau=0.01), common_start(rounds)
    for number, (theta, labs) in enumerate(rounds, 1):
        ends = []
        for _, samples in labs.values():
            y = x
            for labels in samples:
                y = y - 0.2 * slope(labels, y)
            ends.append(y)
        mean = np.average(ends, axis=0, weights=[len(samples) for _, samples in labs.values()])
        averaged = ArrayRecord({"x": Array(mean)}), None
        monkeypatch.setattr(FedAvg, "aggregate_train", lambda *_, averaged=averaged: averaged)
        flower.current_arrays = {"x": x}
        x = flower.aggregate_train(number, [])[0]["x"].numpy()
        assert_same_angles(theta, x)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_central_is_minibatch_descent_on_every_sample(exact_run, optimizer):
    rounds = exact_run(
        "method=central", "samples=30", "method.lr=0.2", f"method.optimizer={optimizer}"
    )
    x, m, v, used = common_start(rounds), 0, 0, 0
    for t, (theta, labs) in enumerate(rounds, 1):
        minibatch = np.concatenate([samples for _, samples in labs.values()])
        g, used = slope(minibatch, x).mean(axis=0), used + len(minibatch)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        adam = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        x = x - 0.2 * {"sgd": g, "adam": adam}[optimizer]
        assert_same_angles(theta, x)
    assert (len(rounds), used) == (30, 120)


def test_central_refuses_labs_of_unequal_size():
    with pytest.raises(InputError, match="would see only the largest labs"):
        order_of("method=central", "samples=[10,10,40]")


def test_fedprox_with_no_pull_is_fedavg(run):
    words = [*SMALL, "method.lr=0.2", "method.optimizer=adam", "method.gradient=two_shot"]
    assert run(*words, "method=fedprox", "method.mu=0").rounds.equals(run(*words).rounds)


@pytest.mark.parametrize("method", BASELINES)
@pytest.mark.parametrize("keeps_memory", [False, True])
def test_masked_labs_give_the_numbers_of_one_process(run, monkeypatch, method, keeps_memory):
    words = [f"method={method}", "clients=4", "participation=0.75", "noise.p=[0,0.1,0.2,0.3]"]
    expected = run(*SMALL, *words).rounds.sort_values(["round", "repeat"]).theta
    monkeypatch.delattr(MeasurementFedAvg, "_gather")  # the path with no masks
    nodes = [
        {"partition-id": lab, "share_replies": not keeps_memory, "state": f"state-{lab}"}
        for lab in range(4)
    ]
    rounds, _ = federate(*words, nodes=nodes)
    assert np.ravel([one.theta for one in rounds]) == pytest.approx(expected.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("method", ["fedavg", *BASELINES])
def test_a_repeat_that_hears_no_lab_stands_still(method, rng):
    protocol = order_of(f"method={method}").protocol
    learner, task, samples = protocol.learner, protocol.task, np.full(3, 5)
    state = learner.start(task, keyed_rng(0, "server"))
    for heard in ([1, 1, 1, 1], [1, 1, 1, 1], [1, 0, 1, 1]):
        reply = {name: rng.normal(size=one.shape) for name, one in protocol.blank_reply(3).items()}
        summands = learner.summands(task, reply, samples)
        totals = {name: (one.sum(axis=0).T * heard).T for name, one in summands.items()}
        before = state
        state = learner.aggregate(task, state, Replies(np.arange(3), samples, {}, totals), None)
    assert (state["theta"] != before["theta"]).ravel().tolist() == [True, False, True, True]
    for name in state.keys() - {"dissent"}:
        assert np.array_equal(state[name][1], before[name][1])


@pytest.mark.parametrize("method", BASELINES)
def test_they_learn_a_linear_objective_at_fedavgs_shots(run, method):
    words = [f"method={method}", "sigma=0", "repeats=40"]
    result = run(*words, "objective=costs", "objective.costs=[[0,1],[4,0]]")
    assert result.shots == 2000
    assert result.value - result.optimal_value < 0.04
    with pytest.raises(InputError, match="use method=tomography"):
        run(*words, "objective=minimax")
