"""The strategy and the roster, on a grid whose labs misbehave."""

import numpy as np
import pytest
from federating import federate, labs_app, order_of
from flwr.app import Error, Message
from flwr.client import NumPyClient
from flwr.clientapp.mod import LocalDpMod, arrays_size_mod
from flwr.serverapp.strategy import DifferentialPrivacyServerSideFixedClipping, FedAvg

from qsd_flower import FederationError
from qsd_flower.federation.client import LabClient
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.messages import briefing_for
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.federation.training import make_strategy
from qsd_flower.federation.wire import from_record, pack, to_record

PLAIN = "privacy.masks=false"


def test_they_are_flowers_classes():
    assert issubclass(LabClient, NumPyClient)
    assert issubclass(MeasurementFedAvg, FedAvg)


def test_a_client_is_rebuilt_from_its_config_and_the_round():
    order, theta = order_of(), np.ones((1, 4, 1), np.float32)
    veteran, newcomer = (LabClient(order.protocol, LabPolicy(partition_id=1)) for _ in range(2))
    config = {"names": ["theta"], "briefing": pack(briefing_for("states", order.world))}
    earlier = veteran.fit([theta], config | {"server-round": 2})[0][0]
    replies = [lab.fit([theta], config | {"server-round": 3})[0][0] for lab in (veteran, newcomer)]
    np.testing.assert_array_equal(*replies)
    assert (earlier != replies[0]).any()


@pytest.mark.parametrize(
    "words",
    [
        "",
        "method=local participation=0.6",
        "method.average=trimmed method.shots=3 samples=[15,9,15,4,9]",
        "method=balanced method.gradient=spsa problem=trine noise.p=[0,0.2,0,0.5,0.2]",
        "method=tomography method.shots=3 noise.readout=[0,0.1,0.3,0,0] class_ratio=0.4",
        "method=tomography problem=bell_pair noise.damping=[0.3,0,0,0.1,0] participation=0.5",
        "faults.labs=2 ansatz=rotation",
        "method=scaffold dropout=0.4 participation=0.6 dirichlet=0.3",
        "method=local dropout=0.4 sigma=[0,1,2,3,4] noise.readout_1=[0,0.1,0.3,0,0]",
        "method=personal dropout=0.4 noise.over_rotation=[0,1,0,-1,0]",
        "faults.labs=2 faults.kind=miscalibrated",
    ],
)
def test_a_block_of_labs_gets_the_numbers_of_labs_on_their_own_nodes(run, words):
    together = run("clients=5", "samples=15", "repeats=4", *words.split()).rounds
    apart, _ = federate("clients=5", *words.split())
    for column in ("success_probability", "shots"):
        values = np.array([getattr(scores, column) for scores in apart]).T.ravel()
        np.testing.assert_allclose(together[column], values, rtol=1e-14)


def test_a_lab_with_its_own_data_never_drops_out():
    nodes = [{"partition-id": 0, "seed": 5, "share_replies": True}, {"partition-id": 1}]
    rounds, notices = federate("clients=2", "method=tomography", "dropout=0.999", nodes=nodes)
    assert (rounds[-1].shots == 30).all()
    assert "dropout is not simulated at lab-0" in notices


def test_flowers_stock_mods_work_on_our_client():
    def final(*mods):
        rounds, warnings = federate(app=labs_app(mods=mods))
        assert not warnings
        return rounds[-1].theta

    np.testing.assert_array_equal(final(arrays_size_mod), final())
    clipped = final(LocalDpMod(clipping_norm=1e-3, sensitivity=1e-6, epsilon=1, delta=1e-5))
    assert np.abs(np.sin(clipped)).max() < 0.01 < np.abs(np.sin(final())).max()


def test_flowers_stock_wrappers_work_on_our_strategy():
    grid = InProcessGrid(labs_app(), [{"partition-id": lab} for lab in range(3)])
    strategy = make_strategy(order_of(PLAIN), grid, print)
    wrapped = DifferentialPrivacyServerSideFixedClipping(strategy, 0.0, 0.01, 3)
    (theta,) = wrapped.start(grid, strategy.instructions(), 3).arrays.to_numpy_ndarrays()
    assert theta.shape == (1, 4, 1)
    assert 0.001 < np.linalg.norm(theta) <= 0.0301


def test_the_order_of_replies_does_not_matter():
    np.testing.assert_array_equal(
        federate()[0][-1].theta, federate(tamper=lambda r: r[::-1])[0][-1].theta
    )


def with_angles(change):
    def tamper(replies):
        angles = from_record(replies[1].content["arrays"])["theta"]
        replies[1].content["arrays"] = to_record({"theta": change(angles)})
        return replies

    return tamper


def with_samples(replies):
    replies[1].content["metrics"]["num-examples"] = 10**6
    return replies


def emptied(replies):
    replies[1].content.clear()
    return replies


def failed(replies):
    replies[1] = Message(Error(0, "laser off"), metadata=replies[1].metadata)
    return replies


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (with_angles(lambda angles: angles * np.nan), "NaN"),
        (with_angles(lambda angles: angles[:, :2]), "shape (1, 4, 1), got (1, 2, 1)"),
        (with_angles(lambda angles: angles.astype(complex)), "must be float32, got complex128"),
        (with_samples, "claims 1000000 samples"),
        (emptied, "metrics"),
        (failed, "laser off"),
    ],
)
def test_an_unfit_reply_is_dropped_and_logged(tamper, reason):
    rounds, warnings = federate(PLAIN, tamper=tamper)
    assert [event.labs for event in rounds] == [[0, 1, 2], [0, 2], [0, 1, 2]]
    assert "dropped a reply from lab-1" in warnings
    assert reason in warnings
    np.testing.assert_array_equal(rounds[-1].theta, federate(tamper=failed)[0][-1].theta)


def test_a_duplicate_counts_once():
    rounds, warnings = federate(tamper=lambda replies: [*replies, replies[1]])
    assert "duplicate" in warnings
    for key in ("theta", "shots"):
        np.testing.assert_array_equal(getattr(rounds[-1], key), getattr(federate()[0][-1], key))


def test_a_round_below_the_quorum_stops_the_run():
    with pytest.raises(FederationError, match="round 2: no usable reply from lab-1, so the quorum"):
        federate(tamper=failed, quorum=1)


def test_the_wait_has_a_deadline_and_names_who_is_missing():
    nodes = [{"partition-id": 0}, {"partition-id": 2}]
    with pytest.raises(FederationError, match="missing: lab-1"):
        federate(nodes=nodes)
    assert federate(nodes=nodes, start_quorum=0.5)[0][0].labs == [0, 2]


def test_two_nodes_cannot_be_one_lab():
    rounds, warnings = federate(nodes=[{"partition-id": lab} for lab in (0, 1, 2, 1)])
    assert "claims to be lab-1" in warnings
    assert rounds[0].labs == [0, 1, 2]
