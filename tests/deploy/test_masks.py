"""Secure aggregation among processes on loopback, of which some are killed."""

import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import numpy as np
import pytest
import tapping
from tapping import Wiretap, is_uniform

import qsd_flower
from qsd_flower.deploy.layout import write_credentials
from qsd_flower.deploy.loopback import free_port
from qsd_flower.deploy.superlink import superlink
from qsd_flower.privacy.ledger import Ledger

DEVICE = """
from qsd_flower.devices.device import Device

class Counting(Device):
    def measure(self, circuit, labels, angles, rng):
        with open("taken", "a") as taken:
            print(len(labels), file=taken)
        return rng.integers(len(circuit.answers), size=len(labels))
"""


def test_the_test_of_uniformity_sees_weak_masks(rng):
    words = rng.integers(2**64, size=1000, dtype=np.uint64)
    assert is_uniform(words)
    assert not is_uniform(words >> np.uint64(1))
    assert not is_uniform(np.append(words[:950], np.arange(50, dtype=np.uint64)))
    assert not is_uniform(np.tile(words[:10], 100))


@pytest.mark.slow
def test_the_server_sees_only_exact_sums_with_a_lab_killed_at_each_stage(tmp_path, monkeypatch):
    tap = Wiretap(tmp_path / "tap", tapping.KILLS)
    monkeypatch.setenv("PYTHONPATH", str(tap.folder), prepend=":")
    result = qsd_flower.run(*tapping.JOB, "runtime=deployment", tapping.QUORUM)
    tapping.check_that_only_sums_show(tap, result)


@pytest.mark.slow
def test_real_labs_that_are_restarted_go_on_and_keep_their_ledgers(tmp_path, monkeypatch, caplog):
    tap = Wiretap(tmp_path / "tap", {0: "Input 1", 1: "Reveal 1"})
    monkeypatch.setenv("PYTHONPATH", str(tap.folder), prepend=":")
    monkeypatch.setenv("FLWR_HOME", str(tmp_path))
    port, own = free_port(), {"device": {"_target_": "apparatus.Counting"}, "epsilon": 1.5}
    configs = [{"partition-id": lab, **own} for lab in range(2)]
    write_credentials(tmp_path, configs, address=f"127.0.0.1:{port}")
    job = ["clients=2", "samples=10", "repeats=1", "method=tomography", "privacy.epsilon=1"]
    job += ["runtime=deployment", f"runtime.address=127.0.0.1:{port}"]
    job += ["runtime.certificate=server/ca.crt"]
    bundles = sorted(Path("labs").iterdir())
    with superlink(tmp_path / "server", port), ExitStack() as stack:
        for bundle in bundles:
            (bundle / "apparatus.py").write_text(DEVICE)
            lab = Popen([Path(sys.executable).with_name("qsd-flower"), "deploy", "lab", bundle])
            stack.enter_context(lab)
            stack.callback(lab.terminate)
        result = qsd_flower.run(*job)
        with pytest.raises(qsd_flower.FederationError, match=r"0\.5 left of its 1\.5"):
            qsd_flower.run(*job)
    assert tap.killed() == {0: "Input", 1: "Reveal"}
    assert set(result.per_round.labs) == {"0 1"}
    assert all(f"{bundle.name} is back" in caplog.text for bundle in bundles)
    # Lab 0 was asked twice for its input, and lab 1 once.
    assert len({sum(map(int, (bundle / "taken").read_text().split())) for bundle in bundles}) == 1
    for bundle in bundles:
        assert Ledger(bundle / "state/ledger.jsonl", None).spent().epsilon == pytest.approx(1)
