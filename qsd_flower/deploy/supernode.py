"""A lab's process: a Flower SuperNode that runs only the code installed at the lab."""

import logging
import os
import sys
import time
from pathlib import Path

import msgspec

from qsd_flower.deploy.processes import child, die_with_parent
from qsd_flower.errors import one_line
from qsd_flower.federation.heap import use_one_heap
from qsd_flower.federation.policy_file import read_policy
from qsd_flower.files import read_text

RETRY_SECONDS = 2
ERROR_PREFIX = "lab error: "
WARNING_PREFIX = "lab warning: "
STATE = "state"


def serve(bundle: Path, address: str | None) -> None:
    """Stay connected. A SuperNode ends when the server restarts, or still counts it as online."""
    for name in ("ca.crt", "node.key"):
        read_text(bundle / name, max_megabytes=1)
    read_policy(bundle / "node.toml")
    address = address or read_text(bundle / "server.txt", max_megabytes=1).strip()
    while True:
        with child(__name__, [bundle.resolve(), address]) as process:
            process.wait()
        time.sleep(RETRY_SECONDS)


def connect(bundle: Path, address: str) -> None:
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    from qsd_flower.federation.node import run_node

    def log_error(error: Exception) -> None:
        print(ERROR_PREFIX + one_line(error), file=sys.stderr, flush=True)

    os.chdir(bundle)
    sys.path.append(str(bundle))  # for the lab's own components
    key = load_ssh_private_key(Path("node.key").read_bytes(), None)
    policy, certificate = read_policy(Path("node.toml")), Path("ca.crt").read_bytes()
    policy = msgspec.structs.replace(policy, state=policy.state or STATE)
    handler, log = logging.StreamHandler(), logging.getLogger("qsd_flower")
    handler.setFormatter(logging.Formatter(WARNING_PREFIX + "%(message)s"))
    log.addHandler(handler)
    run_node(policy, log_error, address=address, certificate=certificate, key=key)


if __name__ == "__main__":
    use_one_heap()
    die_with_parent(gracefully=True)
    connect(Path(sys.argv[1]), sys.argv[2])
