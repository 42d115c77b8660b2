"""Which node is which lab, and the wait for enough of them."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from flwr.app import ConfigRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from qsd_flower import __version__
from qsd_flower.errors import FederationError
from qsd_flower.federation.order import Emit

POLL_SECONDS = 0.1


def lab_names(clients: Iterable[int]) -> str:
    names = [f"lab-{client}" for client in sorted(clients)]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


class Roster:
    """Labs 0 … clients − 1. A node says which it is; a registered name must bear that out."""

    def __init__(self, grid: Grid, clients: int, job: str, wait: float, emit: Emit) -> None:
        self.grid, self.clients, self.job, self.wait, self.emit = grid, clients, job, wait, emit
        self.node_of: dict[int, int] = {}
        self.properties: dict[int, dict[str, Any]] = {}
        self._greeted: set[int] = set()
        self._refusals: dict[int, str] = {}

    def gather(self, wanted: Collection[int], needed: int, *, hope_for_all: bool) -> list[int]:
        """The `wanted` labs that are online, as soon as there are `needed` of them.

        With `hope_for_all`, it waits for the rest until the deadline.
        """
        deadline = time.monotonic() + self.wait
        while True:
            online = {node.node_id: node.name for node in self.grid.get_nodes()}
            self._greet(online, max(deadline - time.monotonic(), 1))
            present = [client for client in wanted if self.node_of.get(client) in online]
            absent = {f"lab-{client}" for client in set(wanted).difference(present)}
            # Waiting is in vain once every absent lab has answered, and been refused.
            in_vain = absent <= {online[node] for node in self._refusals} or (
                len(self._refusals) == len(online) >= self.clients
            )
            late = time.monotonic() > deadline or in_vain
            if len(present) >= (len(wanted) if hope_for_all and not late else needed):
                return present
            if late:
                reasons = "".join(f"; {reason}" for reason in list(self._refusals.values())[:1])
                raise FederationError(
                    f"{len(present)} of {len(wanted)} labs are there and {needed} must be; "
                    f"missing: {lab_names(set(wanted) - set(present))}{reasons}"
                )
            time.sleep(POLL_SECONDS)

    def _greet(self, online: dict[int, str], timeout: float) -> None:
        self._greeted &= {*online, *self.node_of.values()}  # one that was refused may try again
        self._refusals = {node: why for node, why in self._refusals.items() if node in online}
        strangers = [node for node in online if node not in self._greeted]
        if not strangers:
            return
        content = RecordDict({"config": ConfigRecord({"job": self.job})})
        hellos = [Message(content, node, MessageType.QUERY, ttl=timeout + 5) for node in strangers]
        for reply in self.grid.send_and_receive(hellos, timeout=timeout):
            node = reply.metadata.src_node_id
            if node in strangers and node not in self._greeted:
                self._greeted.add(node)
                if problem := self._admit(node, online, reply):
                    self._refusals[node] = f"{online[node] or f'node {node}'} {problem}"
                    self.emit({"kind": "warning", "text": self._refusals[node]})

    def _admit(self, node: int, online: dict[int, str], reply: Message) -> str | None:
        """Enter the node as a lab, or say why not."""
        if reply.has_error():
            return f"could not join: {(reply.error.reason or '')[-300:]}"
        properties = dict(reply.content.config_records.get("properties", {}))
        client = properties.get("client")
        if properties.get("version") != __version__:
            return f"runs qsd-flower {properties.get('version')!s:.20}, not {__version__}"
        if not isinstance(client, int) or not 0 <= client < self.clients:
            return f"is not one of this run's {self.clients} labs"
        claimed = f"lab-{client}"
        is_named_otherwise = online[node].startswith("lab-") and online[node] != claimed
        if is_named_otherwise or self.node_of.get(client) in online:
            return f"claims to be {claimed}, which is another node"
        self.node_of[client], self.properties[client] = node, properties
        return None
