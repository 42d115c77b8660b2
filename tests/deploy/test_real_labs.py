"""Labs with real shots, wrong clocks and unknown keys, as processes on loopback."""

import csv
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from tapping import wait_for

import qsd_flower
from qsd_flower.deploy.keys import node_key_pair
from qsd_flower.deploy.layout import write_credentials
from qsd_flower.deploy.loopback import free_port
from qsd_flower.deploy.superlink import superlink

pytestmark = pytest.mark.slow
BUNDLE = Path("labs/lab-0")
JOB = ["clients=1", "samples=10", "sync_every=5", "repeats=1", "method=tomography"]
DEVICES = """
import time
from pathlib import Path
from qsd_flower.devices.device import Device
from qsd_flower.errors import Waiting

class Slow(Device):
    def measure(self, circuit, labels, angles, rng):
        with open("taken", "a") as taken:
            print(len(labels), file=taken)
        time.sleep(0.6)
        while Path("hold").exists():
            time.sleep(0.05)
        return rng.integers(len(circuit.answers), size=len(labels))

class Bench(Slow):
    def measure(self, *request):
        if len(Path("taken").read_text().split()) == 1 and Path("away").exists():
            raise Waiting("nobody is at the bench")
        return super().measure(*request)
"""
# The lab's process, with the clock that Flower reads moved by some seconds.
SHIFTED_LAB = """
import datetime, pathlib, sys
from flwr.supercore import date
from flwr.supernode import node_auth_http_interceptor as signer
from qsd_flower.deploy.supernode import connect
from qsd_flower.federation import admission
admission.STALE_SECONDS = 2
shift = lambda: datetime.timedelta(seconds=float(pathlib.Path("shift").read_text() or 0))
date.now = signer.now = lambda: datetime.datetime.now(datetime.UTC) + shift()
connect(pathlib.Path(sys.argv[1]).resolve(), sys.argv[2])
"""


@contextmanager
def process(*command, log="lab.log"):
    with Path(log).open("ab") as output, subprocess.Popen(command, stderr=output) as started:
        try:
            yield started
        finally:
            started.terminate()


def lab():
    return process(Path(sys.executable).with_name("qsd-flower"), "deploy", "lab", BUNDLE)


def taken():
    return [int(shots) for shots in (BUNDLE / "taken").read_text().split()]


@pytest.fixture
def federation(tmp_path, monkeypatch):
    """Writes one with a lab on this device. Returns what starts its server, and its job."""
    monkeypatch.setenv("FLWR_HOME", str(tmp_path))

    def write(device):
        port = free_port()
        own = {"partition-id": 0, "seed": 7, "share_replies": True, "device": device}
        write_credentials(tmp_path, [own], address=f"127.0.0.1:{port}")
        (BUNDLE / "apparatus.py").write_text(DEVICES)
        (BUNDLE / "taken").touch()
        job = [*JOB, "runtime=deployment", f"runtime.address=127.0.0.1:{port}"]
        job += ["runtime.certificate=server/ca.crt", "runtime.round_timeout=0.3"]
        return lambda: superlink(tmp_path / "server", port), job

    return write


def test_a_slow_lab_counts_and_a_killed_server_costs_no_shot(federation, caplog):
    server, job = federation({"_target_": "apparatus.Slow"})
    (BUNDLE / "hold").touch()
    with ThreadPoolExecutor() as pool, lab():
        with server():
            broken = pool.submit(qsd_flower.run, *job, out="resumed")
            wait_for(lambda: taken() or broken.done())
        assert isinstance(broken.exception(), qsd_flower.FederationError)
        with server():
            time.sleep(6)  # so that a heartbeat is refused while the lab measures
            (BUNDLE / "hold").unlink()
            resumed = qsd_flower.run(*job, out="resumed")
            once = taken()
            unbroken = qsd_flower.run(*job, out="unbroken")
    assert taken() == once * 2
    assert resumed.rounds.equals(unbroken.rounds)
    assert resumed.per_round.labs.astype(str).tolist() == ["0", "0"]
    assert "waiting for lab-0" in caplog.text
    assert "Traceback" not in Path("lab.log").read_text()


def test_a_lab_that_is_restarted_in_mid_round_is_asked_again(federation, caplog):
    server, job = federation({"_target_": "apparatus.Bench"})
    (BUNDLE / "away").touch()
    with ThreadPoolExecutor() as pool, server():
        with lab():
            running = pool.submit(qsd_flower.run, *job, out="restarted")
            wait_for(lambda: "nobody is at" in Path("lab.log").read_text() or running.done())
        (BUNDLE / "away").unlink()
        with lab():
            restarted, once = running.result(), taken()
            unbroken = qsd_flower.run(*job, out="unbroken")
    assert taken() == once * 2
    assert restarted.rounds.equals(unbroken.rounds)
    assert "lab-0 is back" in caplog.text


def test_a_lab_that_waits_for_a_file_outlasts_the_server_and_a_bad_answer(federation):
    server, job = federation("files")

    def requests():
        return sorted(BUNDLE.glob("exchange/*.request.csv"))

    def answer(request, share=1):
        rows = csv.DictReader(request.read_text().splitlines())
        counts = "".join(f"{row['setting']},0,{int(row['shots']) * share}\n" for row in rows)
        Path("counts").write_text("setting,outcome,count\n" + counts)
        Path("counts").replace(str(request).replace(".request.", ".counts."))

    def warnings():
        return Path("lab.log").read_text().count(".counts.csv")

    with ThreadPoolExecutor() as pool, lab():
        with server():
            broken = pool.submit(qsd_flower.run, *job, "samples=5", out="resumed")
            wait_for(lambda: warnings() or broken.done())
            (request,), before = requests(), warnings()
            answer(request, share=2)
            wait_for(lambda: warnings() > before)
        assert isinstance(broken.exception(), qsd_flower.FederationError)
        with server():
            resumed = pool.submit(qsd_flower.run, *job, "samples=5", out="resumed")
            wait_for(lambda: Path("lab.log").read_text().count("Receiving: train") == 2)
            assert requests() == [request]
            while not resumed.done():
                for one in requests():
                    answer(one)
                time.sleep(0.1)
    assert len(resumed.result().per_round) == 1


def test_on_loopback_a_labs_warning_reaches_the_user(tmp_path, monkeypatch, caplog):
    Path("drifting.py").write_text(
        "from qsd_flower.devices.device import Device\n"
        "from qsd_flower.errors import Waiting\n"
        "class Laser(Device):\n"
        "    def measure(self, circuit, labels, angles, rng):\n"
        "        if not vars(self).get('warm'):\n"
        "            vars(self)['warm'] = True\n"
        "            raise Waiting('the laser is warming up')\n"
        "        return labels\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    result = qsd_flower.run(*JOB, "runtime=deployment", "device._target_=drifting.Laser")
    assert len(result.per_round) == 2
    assert caplog.text.count("the laser is warming up") == 1


def test_a_lab_is_told_of_its_clock_or_its_key(tmp_path, monkeypatch):
    monkeypatch.setenv("FLWR_HOME", str(tmp_path))
    port = free_port()
    cases = [(60, "s ahead of the server's"), (-900, "s behind the server's"), (-60, "key is ref")]
    address = f"127.0.0.1:{port}"
    write_credentials(tmp_path, [{"partition-id": n} for n in range(3)], address=address)
    Path("labs/lab-2/node.key").write_bytes(node_key_pair()[0])
    logs = [Path(f"lab-{n}.log") for n in range(3)]
    with superlink(tmp_path / "server", port), ExitStack() as labs:
        for n, (shift, _) in enumerate(cases):
            Path(f"labs/lab-{n}/shift").write_text(str(shift))
            command = [sys.executable, "-c", SHIFTED_LAB, f"labs/lab-{n}", address]
            labs.enter_context(process(*command, log=logs[n]))
        wait_for(lambda: all(cases[n][1] in logs[n].read_text() for n in range(3)))
        Path("labs/lab-0/shift").write_text("0")
        wait_for(lambda: "SuperNode ID" in logs[0].read_text())
        texts = [log.read_text() for log in logs]
    assert ["clock is off" in text for text in texts] == [True, True, False]
    assert ["key is refused" in text for text in texts] == [False, False, True]
    assert not any("Traceback" in text for text in texts)
