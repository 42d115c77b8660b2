"""A Compose federation of three labs on an internal network, and what goes wrong in one."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest
import tapping
import yaml
from local_image import IMAGE, build_image
from support import CHECKOUT, random_states, sample_counts, write_counts
from tapping import Wiretap, wait_for

import qsd_flower
from qsd_flower.deploy.keys import node_key_pair
from qsd_flower.deploy.layout import write_federation

pytestmark = [pytest.mark.slow, pytest.mark.containers]
LONG = ["device=numpy", "method.gradient=two_shot", "samples=80"]  # 16 rounds
PROBE = """
import httpx, socket, ssl, sys
trusted = ssl.create_default_context(cafile="/lab/ca.crt")
for path in sys.argv[1:]:
    print(httpx.post(f"https://proxy:8443{path}", verify=trusted).status_code)
print(socket.socket().connect_ex(("proxy", 8000)) != 0)
"""


def call(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout.strip()


class Federation:
    def __init__(self, folder):
        self.folder = folder
        has_plugin = (
            subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
        )
        self.compose_command = ["docker", "compose"] if has_plugin else ["docker-compose"]

    def compose(self, *words):
        return call(*self.compose_command, *words, cwd=self.folder)

    def container(self, service):
        return self.compose("ps", "-q", service)

    def start(self, *words):
        """The documented command."""
        environment = os.environ | {"FEDERATION": str(self.folder), "IMAGE": IMAGE, "LABS": "3"}
        command = [CHECKOUT / "docker/federation", *words]
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)

    def tap(self, labs=(), **orders):
        """From the next `up` on, the server and these `labs` run with a wiretap."""
        tapped = {"environment": {"PYTHONPATH": "/tap"}, "volumes": ["./tap:/tap"]}
        services = dict.fromkeys(["server", *(f"lab-{lab}" for lab in labs)], tapped)
        (self.folder / "docker-compose.override.yaml").write_text(yaml.dump({"services": services}))
        self.wiretap = Wiretap(self.folder / "tap", **orders)

    def rounds_done(self):
        return len(list(self.folder.glob("state/qsd-flower/*/round-*")))

    def wait_for_rounds(self, more):
        target = self.rounds_done() + more
        wait_for(lambda: self.rounds_done() >= target)

    def result(self, name):
        return qsd_flower.load_run(self.folder / "outputs" / name)


@pytest.fixture(scope="module")
def new_federation(tmp_path_factory):
    build_image()
    return lambda: Federation(tmp_path_factory.mktemp(f"qsd{uuid.uuid4().hex[:8]}"))


@pytest.fixture(scope="module")
def written(new_federation):
    """The federation's folder, after the one command has made it and run a job from cold."""
    federation = new_federation()
    assert federation.start("run", "samples=15", "out=outputs/first").wait() == 0
    assert federation.compose("ps", "-q") == ""
    federation.tap()
    yield federation
    federation.compose("down", "--remove-orphans")


@pytest.fixture
def federation(written):
    written.compose("up", "-d")
    for stale in written.folder.glob("state/qsd-flower/*"):
        shutil.rmtree(stale)
    (written.wiretap.folder / "await").unlink(missing_ok=True)
    return written


def test_the_server_sees_only_exact_sums_with_a_lab_killed_at_each_stage(new_federation):
    own = new_federation()
    write_federation(own.folder, labs=tapping.LABS, remote=0, host=None, port=8443, image=IMAGE)
    own.tap(tapping.KILLS, kills=tapping.KILLS, stay_dead=True)
    assert own.start("run", *tapping.JOB, tapping.QUORUM, "out=outputs/masked").wait() == 0
    tapping.check_that_only_sums_show(own.wiretap, own.result("masked"))


def test_one_seed_gives_the_same_numbers(written):
    assert written.result("first").rounds.equals(qsd_flower.run(clients=3, samples=15).rounds)


def test_a_lab_is_not_root_and_reaches_only_the_fleet_api(federation):
    lab = federation.container("lab-0")
    assert call("docker", "exec", lab, "id", "-u") != "0"
    assert call("docker", "run", "--rm", "--network=none", "--entrypoint=id", IMAGE, "-u") != "0"

    def probe(*paths):
        return call("docker", "exec", lab, "python", "-c", PROBE, *paths).split()

    wait_for(lambda: probe("/v1/fleet/pull-messages")[0] != "502")
    fleet, *others, direct_port_is_closed = probe(
        "/v1/fleet/pull-messages",
        "/v1/control/list-runs",
        "/v1/runtime/get-nodes",
        "/v1/fleet/%2e%2e/control/list-runs",
        "/docs",
    )
    # 415 is the SuperLink's own answer to an empty request, and 403 the proxy's.
    assert (fleet, set(others), direct_port_is_closed) == ("415", {"403"}, "True")


def test_an_unregistered_key_is_refused(federation):
    bundle = shutil.copytree(federation.folder / "labs/lab-0", federation.folder / "stranger")
    (bundle / "node.key").write_bytes(node_key_pair()[0])
    (bundle / "node.key").chmod(0o644)
    network = f"{federation.folder.name}_labs"
    stranger = call(
        "docker",
        "run",
        "-d",
        "--network",
        network,
        "-v",
        f"{bundle}:/lab:ro",
        IMAGE,
        "deploy",
        "lab",
        "/lab",
    )
    try:
        wait_for(
            lambda: "key is refused" in call("docker", "logs", stranger, stderr=subprocess.STDOUT)
        )
        assert "SuperNode ID" not in call("docker", "logs", stranger, stderr=subprocess.STDOUT)
    finally:
        call("docker", "rm", "-f", stranger)


@pytest.mark.parametrize("fault", ["killed", "cut_off"])
def test_a_run_outlasts_a_lab_and_takes_it_back(federation, fault):
    lab, network = federation.container("lab-1"), f"{federation.folder.name}_labs"
    running = federation.start("run", *LONG, f"out=outputs/{fault}")
    federation.wait_for_rounds(3)
    call(
        "docker", *(["kill", lab] if fault == "killed" else ["network", "disconnect", network, lab])
    )
    federation.wait_for_rounds(3)
    (federation.wiretap.folder / "await").write_text("3")  # or the run would end without it
    call("docker", *(["start", lab] if fault == "killed" else ["network", "connect", network, lab]))
    assert running.wait() == 0
    result = federation.result(fault)
    labs = result.per_round.labs
    assert (set(labs), labs.iloc[-1]) == ({"0 1 2", "0 2"}, "0 1 2")
    assert result.shots == 10 * labs.str.split().str.len().sum()
    assert "lacked a lab" in result.summary["notes"][-1]


def test_a_run_resumes_after_the_server_is_killed(federation):
    words = ["run", *LONG, "runtime.quorum=1", "out=outputs/resumed"]
    server, running = federation.container("server"), federation.start(*words)
    federation.wait_for_rounds(5)
    call("docker", "kill", server)
    assert running.wait() != 0
    assert 5 <= federation.rounds_done() < 14
    first_round = next(federation.folder.glob("state/qsd-flower/*/round-1"))
    written_at = first_round.stat().st_mtime_ns
    resumed = federation.start(*words)
    federation.wait_for_rounds(2)
    assert first_round.stat().st_mtime_ns == written_at
    assert resumed.wait() == 0
    unbroken = qsd_flower.run(*LONG, clients=3)
    assert federation.result("resumed").rounds.equals(unbroken.rounds)


def test_each_lab_fits_from_its_own_file(federation, rng):
    states = dict(zip("abc", random_states(rng, 3, 4, rank=2), strict=True))
    files = []
    for bundle in sorted(federation.folder.glob("labs/*")):
        files.append(write_counts(bundle / "counts.csv", sample_counts(states, 100, rng)))
        with (bundle / "node.toml").open("a") as config:
            config.write('counts = "counts.csv"\n')
    federation.compose("restart", "lab-0", "lab-1", "lab-2")
    assert federation.start("fit", "--out", "outputs/fit").wait() == 0
    here = qsd_flower.fit(*files)
    there = json.loads(Path(federation.folder, "outputs/fit/measurement.json").read_text())
    povm = [[[complex(entry) for entry in row] for row in element] for element in there["povm"]]
    np.testing.assert_allclose(povm, here.measurement.povm, atol=1e-9)
