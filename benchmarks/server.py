"""A server that stays up: what many runs leave behind, and how many labs it holds.

As a program, it is a crowd of light labs: `server.py ADDRESS BUNDLE...`, with a thread for each.
"""

import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import Popen

import numpy as np
import psutil
from measure import Row, duration

import qsd_flower
from qsd_flower.deploy import compose
from qsd_flower.deploy.control import Control
from qsd_flower.deploy.layout import MAX_LABS, write_credentials
from qsd_flower.deploy.loopback import free_port

RUNS = 50
IDLE_SECONDS = 20
CROWDS = 4
FLAT_MB = 5
JOB = ["device=numpy", "method=tomography", "samples=10"]


@dataclass(frozen=True)
class Federation:
    """`server` and `labs` are each the top of a tree of processes."""

    folder: Path
    server: psutil.Process
    labs: list[psutil.Process]
    control: Control
    size: int

    def run(self, *words: str, **options: object) -> object:
        place = [f"runtime.address={self.control.address}", f"clients={self.size}"]
        place += [f"runtime.certificate={self.folder}/server/ca.crt"]
        return qsd_flower.run(*JOB, "runtime=deployment", *place, *words, **options)

    def nodes(self) -> list:
        return list(
            self.control.client.ListNodes(self.control.requests.ListNodesRequest()).nodes_info
        )

    def settle(self) -> None:
        """Wait until no run's process is left."""
        while any("flwr-serverapp" in _command(own) for own in _tree(self.server)):
            time.sleep(0.2)


def _tree(top: psutil.Process) -> list[psutil.Process]:
    return [top, *top.children(recursive=True)]


def _command(process: psutil.Process) -> str:
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def memory_mb(top: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in _tree(top)) / 2**20


def cpu_seconds(top: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in _tree(top))


def disk_mb(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 2**20


@contextmanager
def federation(size: int, *, crowds: int = 0) -> Iterator[Federation]:
    """`deploy server` behind nginx. Labs are `deploy lab`, or threads in `crowds` processes."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, proxy = free_port(), f"127.0.0.1:{free_port()}"
        write_credentials(folder, [{"partition-id": lab} for lab in range(size)], address=proxy)

        def start(name: str, *command: object) -> psutil.Process:
            log = stack.enter_context((folder / f"{name}.log").open("ab"))
            home = {"FLWR_HOME": str(folder / name), "no_proxy": "127.0.0.1"}
            process = Popen([*map(str, command)], stdout=log, stderr=log, env=os.environ | home)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return psutil.Process(process.pid)

        conf = folder / "server/nginx.conf"
        conf.write_text(
            ("" if os.getuid() else "user root;\n")
            + compose.NGINX_CONF.replace("/tmp/", f"{folder}/")
            .replace(f"127.0.0.1:{compose.SUPERLINK_PORT};", f"127.0.0.1:{port};")
            .replace(f"listen {compose.PROXY_PORT}", f"listen {proxy}")
        )
        deploy = [sys.executable, "-m", "qsd_flower", "deploy"]
        start("nginx", "nginx", "-e", "stderr", "-c", conf)
        server = start("home", *deploy, "server", folder / "server", "--port", port)
        control = Control(f"127.0.0.1:{port}", folder / "server/ca.crt")
        control.wait_until_up(120)
        bundles = sorted(folder.glob("labs/*"))
        labs = [
            start("labs", sys.executable, __file__, proxy, *bundles[first::crowds])
            for first in range(crowds)
        ] or [start("labs", *deploy, "lab", bundle) for bundle in bundles]
        whole, deadline = Federation(folder, server, labs, control, size), time.monotonic() + 300
        while sum(node.status == "online" for node in whole.nodes()) < size:
            if time.monotonic() > deadline:
                raise RuntimeError((folder / "labs.log").read_text()[-2000:])
            time.sleep(0.5)
        yield whole


class Interruption(KeyboardInterrupt):
    pass


def interrupt(_row: object) -> None:
    raise Interruption


def mixed_run(net: Federation, number: int) -> None:
    """Of every ten, one is large, one is large and interrupted, one interrupted and one fails."""
    kind = number % 10
    words = [f"seed={number}", f"repeats={20_000 if kind in (2, 4) else 10}"]
    if kind in (4, 6):
        with suppress(Interruption):
            net.run(*words, "samples=40", "method=fedavg", on_round=interrupt)
    elif kind == 8:
        with suppress(qsd_flower.FederationError):
            net.run(*words, f"clients={net.size + 1}", "runtime.wait=1")
    else:
        net.run(*words)


def many_runs(runs: int = RUNS) -> Iterator[Row]:
    with federation(2) as net:
        sizes = []
        for number in range(runs + 1):
            if number:
                mixed_run(net, number)
            if number % 10 == 0:
                net.settle()
                memory = memory_mb(net.server), memory_mb(net.labs[0])
                disk = [disk_mb(net.folder / name) for name in ("home", "labs/lab-0", "home.log")]
                sizes.append([*memory, *disk[:2]])
                text = (
                    "memory: server {:.1f}, lab {:.1f}; disk: server {:.2f}, lab {:.3f}; log {:.2f}"
                )
                yield Row(f"MB after {number} runs", text.format(*memory, *disk))
    growth = np.subtract(sizes[-1], sizes[len(sizes) // 2])
    yield Row(
        f"Growth from run {len(sizes) // 2 * 10} on",
        "memory: server {:+.1f}, lab {:+.1f}; disk: server {:+.2f}, lab {:+.3f}".format(*growth),
        f"under {FLAT_MB} MB",
        bool(growth.max() < FLAT_MB),
    )


def idle_share(net: Federation, seconds: float) -> float:
    """The share of one core that the server takes with no run."""
    before = cpu_seconds(net.server)
    time.sleep(seconds)
    return (cpu_seconds(net.server) - before) / seconds


def many_labs(size: int = MAX_LABS, idle_seconds: float = IDLE_SECONDS) -> Iterator[Row]:
    start, words = time.perf_counter(), ["method=fedavg", "samples=2", "repeats=2", "sync_every=1"]
    with federation(size, crowds=min(CROWDS, size // 10 + 1)) as net:
        yield Row(f"{size} labs: registered and online", duration(time.perf_counter() - start))
        yield Row("… idle", f"the server takes {idle_share(net, idle_seconds):.0%} of a core")
        sessions = {node.node_id: node.last_activated_at for node in net.nodes()}
        ends, before = [time.perf_counter()], cpu_seconds(net.server)
        result = net.run(*words, on_round=lambda _: ends.append(time.perf_counter()))
        total, (first, *later) = time.perf_counter() - ends[0], np.diff(ends)
        net.settle()
        yield Row(
            f"… a masked run of {len(ends) - 1} rounds",
            f"{duration(total)}; first round, with greetings and keys, {duration(first)}; "
            f"later {duration(np.mean(later))}; server {cpu_seconds(net.server) - before:.0f} s "
            f"of CPU, {memory_mb(net.server):.0f} MB",
        )
        lost = sum(
            node.status != "online" or node.last_activated_at != sessions[node.node_id]
            for node in net.nodes()
        )
        complaints = (net.folder / "nginx.log").read_text().splitlines()
        errors = len(complaints)
        figures = f"{lost}; {errors}"
        yield Row("… labs ever offline; nginx's errors", figures, "none", not lost + errors)
    local = qsd_flower.run(*JOB, *words, f"clients={size}")
    gap = np.abs(result.measurement.povm - local.measurement.povm).max()
    is_same = bool(gap < 1e-9) and list(result.per_round.labs) == list(local.per_round.labs)
    yield Row("… against one process", f"the POVMs differ by {gap:.1g}", "the same", is_same)


def server() -> Iterator[Row]:
    """`qsd-flower deploy server` behind nginx on loopback, with TLS, node keys and masks.

    First two `deploy lab` serve 50 runs. Of every ten, two have 20,000 repeats, two are interrupted
    and never resumed, and one fails. Memory is resident, over all of a party's processes. Then the
    labs are threads in four processes, on the server's own cores.
    """
    yield from many_runs()
    yield from many_labs()


def crowd(address: str, bundles: list[Path]) -> None:
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    from qsd_flower.federation.admission import Refusals
    from qsd_flower.federation.flower_supernode import run_supernode
    from qsd_flower.federation.node import guarded_app
    from qsd_flower.federation.policy_file import read_policy

    turn = threading.Lock()

    def in_turn(answer: Callable, *request: object) -> object:
        """Fifty busy threads would keep the interpreter from their own heartbeats."""
        with turn:
            return answer(*request)

    logging.getLogger("flwr").setLevel(logging.WARNING)
    for bundle in bundles:
        connection = {
            "address": address,
            "certificate": (bundle / "ca.crt").read_bytes(),
            "key": load_ssh_private_key((bundle / "node.key").read_bytes(), None),
        }
        answer = partial(in_turn, guarded_app(read_policy(bundle / "node.toml"), print))
        lab = partial(run_supernode, answer, Refusals().explain, **connection)
        threading.Thread(target=lab, daemon=True).start()
    threading.Event().wait()


if __name__ == "__main__":
    crowd(sys.argv[1], [*map(Path, sys.argv[2:])])
