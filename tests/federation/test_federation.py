"""The strategy and the roster, on a grid whose labs misbehave."""

import json

import numpy as np
import pytest
from flwr.app import Error, Message
from flwr.client import NumPyClient
from flwr.serverapp.strategy import FedAvg
from qsd_flower.federation.node_config import NodeConfig
from qsd_flower.federation.records import from_record, to_record

from qsd_flower import FederationError, InputError
from qsd_flower.config.settings import resolve
from qsd_flower.federation.client import measuring_client
from qsd_flower.federation.client_app import build_client_app
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.order import Order, Patience
from qsd_flower.federation.server_app import serve
from qsd_flower.federation.strategy import MeasurementFedAvg


def job_of(**values):
    return resolve({"device": "numpy", "clients": 3, "samples": 15, "repeats": 4} | values).job


@pytest.fixture
def federate(tmp_path):
    """Runs a job, with `tamper` applied to the list of each round's replies."""
    runs = iter(range(99))

    def call(tamper=lambda replies: replies, *, nodes=None, **patience):
        class Grid(InProcessGrid):
            def pull_messages(self, message_ids):
                replies = sorted(
                    super().pull_messages(message_ids), key=lambda m: m.metadata.src_node_id
                )
                return tamper(replies) if replies[0].metadata.group_id == "2" else replies

        events = []
        grid = Grid(build_client_app(), nodes or [{"partition-id": lab} for lab in range(3)])
        order = Order(
            job_of(),
            Patience(**{"quorum": 0.5, "wait": 0.2} | patience),
            str(tmp_path / str(next(runs))),
        )
        serve(order, grid, events.append)
        rounds = [event for event in events if event["kind"] == "round"]
        return rounds, " ".join(event["text"] for event in events if event["kind"] == "warning")

    return call


def test_they_are_flowers_classes():
    assert isinstance(measuring_client(job_of(), NodeConfig({"partition-id": 0})), NumPyClient)
    assert issubclass(MeasurementFedAvg, FedAvg)


def test_a_client_is_rebuilt_from_its_config_and_the_round():
    job, theta = job_of(), np.ones((4, 1), np.float32)
    veteran, newcomer = (measuring_client(job, NodeConfig({"partition-id": 1})) for _ in range(2))
    earlier = veteran.fit([theta.copy()], {"server-round": 2})[0][0]
    replies = [lab.fit([theta.copy()], {"server-round": 3})[0][0] for lab in (veteran, newcomer)]
    np.testing.assert_array_equal(*replies)
    assert (earlier != replies[0]).any()


def test_the_order_of_replies_does_not_matter(federate):
    np.testing.assert_array_equal(
        federate()[0][-1]["theta"], federate(lambda r: r[::-1])[0][-1]["theta"]
    )


def with_angles(change):
    def tamper(replies):
        angles, shots = from_record(replies[1].content["arrays"]).values()
        replies[1].content["arrays"] = to_record([change(angles), shots])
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
        (with_angles(lambda angles: angles[:2]), "wrong shape"),
        (with_angles(lambda angles: angles.astype(complex)), "wrong shape or type"),
        (with_samples, "claims 1000000 samples"),
        (emptied, "metrics"),
        (failed, "laser off"),
    ],
)
def test_an_unfit_reply_is_dropped_and_logged(federate, tamper, reason):
    rounds, warnings = federate(tamper)
    assert [event["labs"] for event in rounds] == [[0, 1, 2], [0, 2], [0, 1, 2]]
    assert "dropped a reply from lab-1" in warnings
    assert reason in warnings
    np.testing.assert_array_equal(rounds[-1]["theta"], federate(failed)[0][-1]["theta"])


def test_a_duplicate_counts_once(federate):
    rounds, warnings = federate(lambda replies: [*replies, replies[1]])
    assert "duplicate" in warnings
    for key in ("theta", "shots"):
        np.testing.assert_array_equal(rounds[-1][key], federate()[0][-1][key])


def test_a_round_below_the_quorum_stops_the_run(federate):
    with pytest.raises(FederationError, match="round 2: no usable reply from lab-1, so the quorum"):
        federate(failed, quorum=1)


def test_the_wait_has_a_deadline_and_names_who_is_missing(federate):
    nodes = [{"partition-id": 0}, {"partition-id": 2}]
    with pytest.raises(FederationError, match="missing: lab-1"):
        federate(nodes=nodes)
    assert federate(nodes=nodes, start_quorum=0.5)[0][0]["labs"] == [0, 2]


def test_two_nodes_cannot_be_one_lab(federate):
    rounds, warnings = federate(nodes=[{"partition-id": lab} for lab in (0, 1, 2, 1)])
    assert "claims to be lab-1" in warnings
    assert rounds[0]["labs"] == [0, 1, 2]


def test_a_labs_own_config_wins(federate, tmp_path):
    own = {"partition-id": 1, "samples": 7, "device": "aer", "noise.p": 0.2}
    rounds, _ = federate(nodes=[{"partition-id": 0}, own, {"partition-id": 2}])
    assert [event["labs"] for event in rounds] == [[0, 1, 2], [0, 1, 2], [0, 2]]
    assert "shot_noise_bound" not in rounds[-1]
    states = [{"name": "A", "ket": [0, 1]}, {"name": "B", "ket": [1, 0]}]
    (tmp_path / "own.json").write_text(json.dumps({"states": states}))
    job = NodeConfig(own | {"problem.file": "own.json"}).applied_to(job_of())
    assert job.device["name"] == "aer"
    np.testing.assert_allclose(job.sources[1].states[0], np.diag([0.4 / 3, 1 - 0.4 / 3]))
    with pytest.raises(InputError, match="unknown key 'sampels'"):
        NodeConfig({"partition-id": 0, "sampels": 3})


def test_the_server_cannot_name_a_labs_file_or_any_callable():
    job, node = job_of(), NodeConfig({"partition-id": 0})
    job.device = {"_target_": "os.mkdir", "path": "made"}
    with pytest.raises(InputError, match="not a subclass of Device"):
        measuring_client(job, node)
    job.problem = {"_target_": "qsd_flower.quantum.problems.EnsembleFile", "file": "own.json"}
    with pytest.raises(InputError, match="may not name a file"):
        measuring_client(job, node)
