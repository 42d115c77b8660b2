"""Personal measurements at labs whose states the server never sees."""

import json
from pathlib import Path

import numpy as np
import pytest
from federating import labs_app, order_of

import qsd_flower
from qsd_flower.devices.device import Device
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.training import train
from qsd_flower.quantum.measurement import read_measurement

TURNS = [-1.0, -0.3, 0.4, 1.1]
ROTATION = 2 * 4  # bytes in the angles of that ansatz


class Turned(Device):
    turn: float

    def measure(self, circuit, labels, angles, rng):
        tilt = self.turn + np.pi / 2 * labels + angles[:, 0]
        return (rng.random(len(labels)) < np.sin(tilt / 2) ** 2).astype(int)


def own_success(folder, turn):
    povm = read_measurement(folder / "measurement.json").povm
    kets = [np.array([np.cos(tilt / 2), np.sin(tilt / 2)]) for tilt in (turn, turn + np.pi / 2)]
    return sum(ket @ effect.real @ ket for ket, effect in zip(kets, povm, strict=True)) / 2


def test_a_real_lab_makes_tests_and_keeps_its_own_measurement():
    received = []

    class Grid(InProcessGrid):
        def pull_messages(self, message_ids):
            received.extend(replies := super().pull_messages(message_ids))
            return replies

    device = {"device._target_": f"{__name__}.Turned", "seed": 1}
    nodes = [
        {"partition-id": lab, "device.turn": turn, "state": f"lab-{lab}", **device}
        for lab, turn in enumerate(TURNS)
    ]
    words = ["method=personal", "clients=4", "samples=600", "sync_every=200", "repeats=1"]
    result = train(order_of(*words), Grid(labs_app(), nodes), lambda _: None)
    folders = [next(Path(f"lab-{lab}/measurements").iterdir()) for lab in range(4)]
    true = list(map(own_success, folders, TURNS))
    assert min(true) > 0.84
    assert result.measured.success[0] == pytest.approx(np.mean(true), abs=0.03)
    assert not result.personal
    for reply in (one for one in received if one.metadata.message_type.startswith("train")):
        assert (list(reply.content), list(reply.content["arrays"])) == (["arrays"], ["masks"])


def test_a_run_exports_each_labs_measurement(run):
    result = run("method=personal", f"noise.over_rotation={TURNS}", clients=4, samples=600, sigma=0)
    assert all(own_success(result.out / f"labs/lab-{n}", t) > 0.84 for n, t in enumerate(TURNS))
    here = qsd_flower.run(
        "method=personal", device=[Turned(turn=turn) for turn in TURNS], clients=4, samples=600
    )
    assert here.success_probability.mean > 0.81
    assert own_success(here.out / "labs/lab-3", TURNS[3]) > 0.84


def test_traffic_is_the_methods_arrays(run):
    def sizes(*words):
        summary = json.loads((run(*words).out / "summary.json").read_text())
        return [summary[key] for key in ("messages", "bytes_sent", "bytes_received")]

    assert sizes() == [400, 200 * 4, 200 * 4]
    assert sizes("ansatz=rotation", "participation=0.5") == [200, 100 * ROTATION, 100 * ROTATION]
    assert sizes("method=local") == [0, 0, 0]
