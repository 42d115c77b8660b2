"""A whole federation on this machine's loopback, for as long as one run takes."""

import logging
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from qsd_flower.deploy import supernode
from qsd_flower.deploy.control import Control
from qsd_flower.deploy.layout import write_credentials
from qsd_flower.deploy.processes import child
from qsd_flower.deploy.superlink import superlink
from qsd_flower.errors import FederationError

RELAY_SECONDS = 0.2


@contextmanager
def loopback_federation(node_configs: Sequence[dict[str, Any]] | None) -> Iterator[Control]:
    """A SuperLink and a SuperNode per node config; with None, a SuperLink that simulates them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="qsd-flower-")))
        log = stack.enter_context((folder / "log").open("ab"))
        stack.enter_context(_relayed_warnings(folder / "log"))
        port = free_port()
        write_credentials(folder, node_configs or [], address=f"127.0.0.1:{port}")
        server = superlink(
            folder / "server", port, simulation=not node_configs, log=log, home=folder
        )
        control, _ = stack.enter_context(server)
        for bundle in folder.glob("labs/*"):
            lab = child(supernode.__name__, [bundle, control.address], log=log, home=folder)
            stack.enter_context(lab)
        yield control
        # These labs are the user's own, so the reason that a lab keeps to itself can be shown.
        for line in (folder / "log").read_text(errors="replace").splitlines():
            if line.startswith(supernode.ERROR_PREFIX):
                raise FederationError(line)


@contextmanager
def _relayed_warnings(path: Path) -> Iterator[None]:
    """The warnings that labs write to this log become this process's own."""
    done = threading.Event()

    def relay() -> None:
        is_last, partial = False, b""
        with path.open("rb") as log:
            while not is_last:
                is_last = done.wait(RELAY_SECONDS)
                *lines, partial = (partial + log.read()).split(b"\n")
                for line in lines:
                    _, found, text = line.decode(errors="replace").partition(
                        supernode.WARNING_PREFIX
                    )
                    if found:
                        logging.getLogger(__name__).warning(text)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
