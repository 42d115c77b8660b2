"""Writes a federation's folder: the server's files, a bundle for each lab, and Compose files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w
import yaml

from qsd_flower.deploy import compose
from qsd_flower.deploy.keys import node_key_pair, server_credentials
from qsd_flower.errors import InputError

MAX_LABS = 200  # the most that benchmarks/server.py has held
NODE_HELP = """\
# This lab's own settings. They win over the server's; paths are relative to this folder.
#   counts = "counts.csv"          the file for `qsd-flower fit`
#   setup = "setup.json"           its bases, projectors and readout; or calibration = "cal.csv"
#   device.name = "numpy"          or device._target_ = "my_lab.Apparatus", and its settings
#   samples = 80                   also sigma, class_ratio, seed, noise.p and problem.file
#   shots = 12000                  the most in one run; by default 150 for each of those samples
#   memory_mb = 2000               the most that a run's arrays may need here
#   components = ["my_parts"]      modules or classes, beyond qsd-flower's, that a run may name
#   peers = ["…", "…"]             what `qsd-flower deploy fingerprint` prints at the other labs
#   min_labs = 3                   the fewest labs in a sum; by default 2
#   epsilon = 3                    demands differential privacy, and is the budget over all runs
#   share_replies = true           lets the server see this lab's own reply, with no mask
"""


def write_credentials(
    folder: Path, node_configs: Sequence[dict[str, Any]], *, address: str
) -> None:
    """`server/`, and a bundle `labs/lab-N/` for each lab, which connects to `address`."""
    hosts = ["127.0.0.1", "localhost", compose.PROXY, address.rpartition(":")[0]]
    authority, certificate, key = server_credentials(hosts)
    files = {"server/ca.crt": authority, "server/server.crt": certificate, "server/server.key": key}
    for client, config in enumerate(node_configs):
        private, files[f"server/labs/lab-{client}.pub"] = node_key_pair()
        bundle = {
            "ca.crt": authority,
            "node.key": private,
            "node.toml": (NODE_HELP + tomli_w.dumps(config)).encode(),
            "server.txt": f"{address}\n".encode(),
        }
        files |= {f"labs/lab-{client}/{name}": content for name, content in bundle.items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch(0o600 if name.endswith(".key") else 0o644, exist_ok=False)
        (folder / name).write_bytes(content)


def write_federation(
    folder: Path, *, labs: int, remote: int, host: str | None, port: int, image: str
) -> None:
    """A federation of `labs` labs, of which the last `remote` run on other hosts."""
    ranges = [("labs", labs, 1, MAX_LABS), ("remote", remote, 0, labs), ("port", port, 1, 65535)]
    for name, value, low, high in ranges:
        if not low <= value <= high:
            raise InputError(f"--{name}: expected {low} to {high}, got {value}")
    if remote and not host:
        raise InputError("remote labs need --host, the name by which they reach this machine")
    if host and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", host):
        raise InputError(f"--host: expected a host name or an IPv4 address, got {host!r}")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; keys are never overwritten")
    address = f"{host}:{port}" if host else f"{compose.PROXY}:{compose.PROXY_PORT}"
    write_credentials(folder, [{"partition-id": lab} for lab in range(labs)], address=address)
    # Containers never run as root, so root hands the files to the image's own user.
    user = (os.getuid(), os.getgid()) if os.getuid() else (compose.IMAGE_USER, compose.IMAGE_USER)
    services = compose.Services(image, user="{}:{}".format(*user))
    documents = {"": services.federation(labs, labs - remote, port if remote else None)}
    documents |= {f"labs/lab-{lab}": services.remote_lab() for lab in range(labs - remote, labs)}
    for place, document in documents.items():
        (folder / place / "docker-compose.yaml").write_text(
            yaml.safe_dump(document, sort_keys=False)
        )
    (folder / "server/nginx.conf").write_text(compose.NGINX_CONF)
    for name in ("state", "outputs"):
        (folder / name).mkdir()
    for lab in range(labs):
        for name in compose.LAB_FOLDERS:
            (folder / f"labs/lab-{lab}" / name).mkdir()
    for path in folder.rglob("*"):
        os.chown(path, *user)
