"""Flower's simulation engine and real processes, against the same job in process."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support import CHECKOUT, random_states, sample_counts, write_counts

import qsd_flower
from qsd_flower.deploy.layout import write_credentials
from qsd_flower.deploy.loopback import free_port
from qsd_flower.deploy.simulation import private_ray
from qsd_flower.deploy.superlink import superlink

pytestmark = pytest.mark.slow
BIN = Path(sys.executable).parent
JOB = ["clients=3", "samples=15", "noise.p=0.1"]


@pytest.fixture(autouse=True)
def marked(monkeypatch):
    """Marks every process that a test starts, and fails the test if one outlives it."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("QSD_TEST_MARK", mark)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")

    def alive():
        processes = psutil.process_iter(["environ"])
        return [p for p in processes if (p.info["environ"] or {}).get("QSD_TEST_MARK") == mark]

    yield alive
    _, left = psutil.wait_procs(alive(), timeout=10)
    for process in left:
        process.kill()
    assert not left


def rounds_of(folder):
    return Path(folder, "rounds.csv").read_bytes()


@pytest.mark.parametrize("method", ["fedavg", "balanced", "tomography"])
@pytest.mark.parametrize(
    "runtime", ["deployment", pytest.param("simulation", marks=pytest.mark.ray)]
)
def test_one_seed_gives_the_same_numbers(runtime, method):
    here, there = (
        qsd_flower.run(*JOB, method=method, runtime=name) for name in ("inprocess", runtime)
    )
    assert rounds_of(there.out) == rounds_of(here.out)


@pytest.mark.parametrize(
    "runtime", ["deployment", pytest.param("simulation", marks=pytest.mark.ray)]
)
def test_a_failed_run_exits_non_zero_with_its_cause(runtime, monkeypatch, tmp_path):
    Path("broken.py").write_text(
        "from qsd_flower.devices.device import Device\n"
        "class Broken(Device):\n    def measure(self, *_): raise OSError('laser off')\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    words = [*JOB, f"runtime={runtime}", "device._target_=broken.Broken"]
    failed = subprocess.run(["qsd-flower", "run", *words], capture_output=True, text=True)
    assert (failed.returncode, "laser off" in failed.stderr) == (1, True)
    assert "Traceback" not in failed.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_deployment_cleans_up_and_resumes(how, marked):
    job = [*JOB, "samples=100", "device=numpy"]
    process = subprocess.Popen(["qsd-flower", "run", *job, "runtime=deployment", "out=broken"])
    while not list(Path("broken").glob(".checkpoint-*/round-3")):
        assert process.poll() is None
        time.sleep(0.05)
    assert len(marked()) >= 5
    process.send_signal(how)
    assert process.wait() != 0
    assert not psutil.wait_procs(marked(), timeout=10)[1]
    assert rounds_of(qsd_flower.run(*job, out="broken").out) == rounds_of(qsd_flower.run(*job).out)


def test_a_fit_on_processes_equals_one_in_process(rng):
    states = dict(zip("abc", random_states(rng, 3, 4), strict=True))
    files = [write_counts(f"{name}.csv", sample_counts(states, 100, rng)) for name in "xy"]
    Path("y.yaml").write_text("readout: [[[0.99, 0.01], [0.03, 0.97]], [[1, 0], [0.02, 0.98]]]")
    deployed = qsd_flower.fit(*files, setup=[None, "y.yaml"], runtime="deployment")
    assert deployed.summary == qsd_flower.fit(*files, setup=[None, "y.yaml"]).summary


def test_stock_supernodes_serve_as_labs_and_a_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FLWR_HOME", str(tmp_path))
    port = free_port()
    write_credentials(
        tmp_path, [{"partition-id": lab} for lab in range(2)], address=f"127.0.0.1:{port}"
    )
    job = ["samples=5", "device=numpy"]
    remote = [
        "runtime=deployment",
        f"runtime.address=127.0.0.1:{port}",
        "runtime.certificate=server/ca.crt",
    ]
    with superlink(tmp_path / "server", port), ExitStack() as stack:
        node = subprocess.Popen(
            f"flower-supernode --superlink 127.0.0.1:{port} --port {free_port()} "
            "--root-certificates ca.crt --auth-supernode-private-key node.key "
            "--node-config node.toml".split(),
            cwd="labs/lab-0",
        )
        stack.callback(node.wait)
        stack.callback(node.terminate)
        there = qsd_flower.run(*job, *remote, clients=1)
        with pytest.raises(qsd_flower.FederationError, match=r"missing: lab-1$"):
            qsd_flower.run(*job, *remote, "runtime.wait=10", clients=2)
    assert rounds_of(there.out) == rounds_of(qsd_flower.run(*job, clients=1).out)


def test_a_deployed_lab_holds_to_its_node_toml(tmp_path, monkeypatch):
    monkeypatch.setenv("FLWR_HOME", str(tmp_path))
    port = free_port()
    own = {"partition-id": 0, "samples": 10, "shots": 100, "components": ["modest"]}
    own["share_replies"] = True  # a lone lab's sum is its reply
    write_credentials(tmp_path, [own], address=f"127.0.0.1:{port}")
    Path("labs/lab-0/calibrate.py").write_text(
        "from qsd_flower.devices.born import NumpyDevice\n"
        "open('ran', 'w').close()\nclass D(NumpyDevice): ...\n"
    )
    Path("labs/lab-0/modest.py").write_text(
        "from qsd_flower.learning.methods.tomography import Tomography\n"
        "class M(Tomography):\n    def most_shots(self, task): return 1\n"
    )
    job = ["runtime=deployment", f"runtime.address=127.0.0.1:{port}", "clients=1", "device=numpy"]
    job += ["runtime.certificate=server/ca.crt", "samples=20", "repeats=2"]
    with monkeypatch.context() as operator:
        operator.setenv("PYTHONPATH", str(tmp_path / "labs/lab-0"))
        monkeypatch.syspath_prepend("labs/lab-0")
        server = ExitStack()
        server.enter_context(superlink(tmp_path / "server", port))
    with server:
        lab = subprocess.Popen(["qsd-flower", "deploy", "lab", "labs/lab-0"])
        server.callback(lab.wait)
        server.callback(lab.terminate)
        assert qsd_flower.run(*job, method="tomography").shots == 20
        for words, refusal in [
            ("method.shots=1000", "may take 60,000 shots"),
            ("device._target_=calibrate.D", "not among the components"),
            ("method=tomography method._target_=modest.M method.shots=6", "round 2.*used up"),
        ]:
            with pytest.raises(qsd_flower.FederationError, match=refusal):
                qsd_flower.run(*job, *words.split())
    assert not Path("labs/lab-0/ran").exists()


@pytest.mark.ray
def test_flower_simulation():
    config = 'samples=15 noise.p=0.1 out="there"'
    command = [
        "flower-simulation",
        "--app",
        CHECKOUT,
        "--num-supernodes",
        "3",
        "--run-config",
        config,
    ]
    subprocess.run(command, check=True)
    assert rounds_of("there") == rounds_of(qsd_flower.run(*JOB).out)


@pytest.mark.ray
def test_flwr_run_in_a_checkout(marked):
    shutil.copytree(CHECKOUT, "checkout", ignore=shutil.ignore_patterns(".venv", ".git", "outputs"))
    command = ["flwr", "run", ".", "--stream", "--federation-config", "num-supernodes=3"]
    with private_ray():
        config = 'samples=15 overrides="noise.p=0.1" out="there"'
        subprocess.run([*command, "--run-config", config], cwd="checkout", check=True)
        for process in marked():  # `flwr run` leaves its SuperLink running, by design
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert rounds_of("checkout/there") == rounds_of(qsd_flower.run(*JOB).out)
