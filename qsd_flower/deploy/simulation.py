"""`runtime=simulation`: Flower's Simulation Runtime on Ray, behind a SuperLink of our own."""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from qsd_flower.errors import InputError
from qsd_flower.federation.order import Emit, Order
from qsd_flower.federation.runtime import Labs, Runtime


class Simulation(Runtime):
    def __post_init__(self) -> None:
        if not find_spec("ray"):
            raise InputError("runtime=simulation needs Ray: pip install 'qsd-flower[simulation]'")

    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        from qsd_flower.deploy.loopback import loopback_federation

        if labs.files:
            raise InputError("simulated SuperNodes cannot each have a file; use another runtime")
        with private_ray(), loopback_federation(None) as control:
            control.submit(order, emit, simulated_nodes=order.clients)


@contextmanager
def private_ray() -> Iterator[None]:
    """A Ray that starts in here listens on loopback only, and contacts nothing.

    Even with its statistics off, Ray asks cloud metadata services where it runs, unless it
    finds a cluster file in the home folder.
    """
    # Ray keeps sockets in there, and their paths must be short.
    with tempfile.TemporaryDirectory(prefix="qsd-", dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        changes = {
            "PYTHONUSERBASE": site.getuserbase(),
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ADDRESS": "local",
        }
        before = {key: os.environ[key] for key in changes if key in os.environ}
        os.environ.update(changes)
        try:
            yield
        finally:
            for key in changes:
                os.environ.pop(key, None)
            os.environ.update(before)
