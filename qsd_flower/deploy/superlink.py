"""The server's process: Flower's SuperLink on loopback, with TLS and node authentication."""

import resource
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from qsd_flower.deploy.compose import OPEN_FILES
from qsd_flower.deploy.control import START_SECONDS, Control
from qsd_flower.deploy.processes import child, die_with_parent
from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.heap import use_one_heap


@contextmanager
def superlink(
    folder: Path,
    port: int,
    *,
    simulation: bool = False,
    log: IO[bytes] | None = None,
    home: Path | None = None,
) -> Iterator[tuple[Control, subprocess.Popen[bytes]]]:
    """A running SuperLink that admits the keys in `folder`/labs."""
    if not (folder / "server.key").is_file():
        raise InputError(f"{folder}: no server.key; give the server/ folder from `deploy init`")
    arguments = [
        *("--host", "127.0.0.1", "--port", port),
        *("--ssl-ca-certfile", folder / "ca.crt"),
        *("--ssl-certfile", folder / "server.crt"),
        *("--ssl-keyfile", folder / "server.key"),
        "--disable-runtime-dependency-installation",
        "--simulation" if simulation else "--enable-supernode-auth",
    ]
    control = Control(f"127.0.0.1:{port}", folder / "ca.crt")
    with child(__name__, arguments, log=log, home=home) as process:
        control.wait_until_up(START_SECONDS, lambda: process.poll() is None)
        for public_key in sorted(folder.glob("labs/*.pub")):
            control.register(public_key)
        yield control, process


def serve(folder: Path, port: int) -> None:
    with superlink(folder, port) as (_, process):
        raise FederationError(f"the SuperLink ended with status {process.wait()}")


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:  # no limit is -1
        allowed = min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


if __name__ == "__main__":
    use_one_heap()
    die_with_parent(gracefully=False)
    from qsd_flower.federation.flower_superlink import run_superlink

    _allow_open_files()
    run_superlink()
