"""The private line between the person who starts a run and its ServerApp.

Flower hands a run's config to every node and keeps its log for ever, so neither may carry the
order or the events. The config holds only a loopback port, which takes one caller, and a token.
"""

import secrets
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from qsd_flower.federation.order import Emit, Event, Order
from qsd_flower.federation.wire import pack, unpack

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.5


class Line:
    """The starter's end."""

    def __init__(self) -> None:
        self._listener, self._token = socket.create_server((LOOPBACK, 0)), secrets.token_hex(16)
        self.run_config = {"port": self._listener.getsockname()[1], "token": self._token}
        self.was_called = False

    def close(self) -> None:
        self._listener.close()

    def events(self, order: Order, is_running: Callable[[], bool]) -> Iterator[Event]:
        """Give the order to the ServerApp when it calls, and follow it until it hangs up."""
        while is_running():
            if not wait([self._listener], POLL_SECONDS):
                continue
            caller = Connection(self._listener.accept()[0].detach())
            with caller:
                if not self._knows_the_token(caller):
                    continue
                self.close()
                self.was_called = True
                caller.send_bytes(pack(order))
                while (packed := _receive(caller)) is not None:
                    yield unpack(packed, Event)
                return

    def _knows_the_token(self, caller: Connection) -> bool:
        said = _receive(caller, len(self._token)) if caller.poll(5) else None
        return secrets.compare_digest(said or b"", self._token.encode())


def call_back(run_config: Mapping[str, Any]) -> tuple[Order, Emit]:
    """The ServerApp's end. If the starter is gone, the next event ends the run."""
    connection = socket.create_connection((LOOPBACK, int(run_config["port"])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line = Connection(connection.detach())
    line.send_bytes(str(run_config["token"]).encode())
    return unpack(line.recv_bytes(), Order), lambda event: line.send_bytes(pack(event))


def _receive(connection: Connection, longest: int | None = None) -> bytes | None:
    with suppress(EOFError, OSError):
        return connection.recv_bytes(longest)
    return None
