"""Which node is which lab, and the wait for enough of them."""

import time
from collections.abc import Collection
from typing import Any

import msgspec
from flwr.app import ConfigRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from qsd_flower import __version__
from qsd_flower.errors import FederationError
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.messages import CONFIG, Introduction
from qsd_flower.federation.order import Emit, Notice
from qsd_flower.federation.polling import PromptGrid
from qsd_flower.federation.waiting import PatientGrid, lab_names
from qsd_flower.federation.wire import unpack
from qsd_flower.privacy.member import Terms

POLL_SECONDS = 0.1
DISMISSAL = f"{MessageType.QUERY}.dismissal"
DISMISSAL_SECONDS = 10


class Roster:
    """Labs 0 … clients − 1. A node says which it is; a registered name must bear that out.

    Nodes are greeted by a message of type `query` with the `greeting` as its config.
    """

    def __init__(
        self,
        grid: Grid,
        clients: int,
        *,
        query: str,
        greeting: dict[str, Any],
        wait: float,
        emit: Emit,
    ) -> None:
        self.clients, self.wait, self.emit = clients, wait, emit
        self.query, self.greeting = query, greeting
        self.node_of: dict[int, int] = {}
        self.introductions: dict[int, Introduction] = {}  # by node
        self.grid = PatientGrid(grid, self.introductions, emit)
        self.is_in_process = isinstance(grid, InProcessGrid)
        self._greeted: set[int] = set()
        self._refusals: dict[int, str] = {}

    def gather(
        self, wanted: Collection[int], needed: int, *, hope_for_all: bool
    ) -> dict[int, list[int]]:
        """The `wanted` labs that are online, by node, as soon as there are `needed` of them.

        With `hope_for_all`, it waits for the rest until the deadline.
        """
        deadline = time.monotonic() + self.wait
        while True:
            online = {node.node_id: node.name for node in self.grid.get_nodes()}
            self._greet(online, max(deadline - time.monotonic(), 1))
            present: dict[int, list[int]] = {}
            absent: list[int] = []
            slow = self.grid.too_slow()
            ready = online.keys() - slow
            for client in wanted:
                node = self.node_of.get(client, -1)
                (present.setdefault(node, []) if node in ready else absent).append(client)
            # Waiting is in vain once every absent lab has answered, and been refused.
            refused = {online[node] for node in self._refusals}
            in_vain = all(f"lab-{client}" in refused for client in absent) or (
                len(self._refusals) == len(online) >= self.clients
            )
            late, there = time.monotonic() > deadline or in_vain, len(wanted) - len(absent)
            if there >= (len(wanted) if hope_for_all and not late else needed):
                return present
            if late:
                reasons = "".join(f"; {reason}" for reason in list(self._refusals.values())[:1])
                if any(self.node_of.get(client) in slow for client in absent):
                    reasons += "; a simulated lab is slower than runtime.round_timeout"
                if any(node not in self._greeted for node in online):
                    reasons += "; a lab is online but busy, so raise runtime.wait"
                raise FederationError(
                    f"{there} of {len(wanted)} labs are there and {needed} must be; "
                    f"missing: {lab_names(absent)}{reasons}"
                )
            time.sleep(POLL_SECONDS)

    def terms(self, lab: int) -> Terms:
        return self.introductions[self.node_of[lab]].terms

    def willing(self, labs: Collection[int]) -> list[int]:
        """The largest part of `labs` that is large enough for each lab in it."""
        fewest = {lab: self.terms(lab).fewest if lab in self.node_of else 1 for lab in labs}
        ranked = sorted(labs, key=fewest.__getitem__)
        while ranked and fewest[ranked[-1]] > len(ranked):
            ranked.pop()
        return sorted(ranked)

    @property
    def hosts_all(self) -> bool:
        return all(node.is_hosted for node in self.introductions.values())

    def dismiss(self) -> None:
        """Let real labs clear their journals. Only for a run that can no longer be resumed.

        A lab whose latest reply did not arrive keeps its journal.
        """
        content = RecordDict({CONFIG: ConfigRecord({"run": self.greeting["run"]})})
        real = [
            node for node, lab in self.introductions.items() if not lab.is_exact or lab.has_own_data
        ]
        messages = [Message(content, node, DISMISSAL) for node in real if node in self.grid.heard]
        if messages and not self.is_in_process:
            PromptGrid(self.grid.inner).send_and_receive(messages, timeout=DISMISSAL_SECONDS)

    def _greet(self, online: dict[int, str], timeout: float) -> None:
        self._greeted &= {*online, *self.introductions}  # one that was refused may try again
        self._refusals = {node: why for node, why in self._refusals.items() if node in online}
        strangers = {node for node in online if node not in self._greeted}
        if not strangers:
            return
        content = RecordDict({CONFIG: ConfigRecord(self.greeting)})
        hellos = [Message(content, node, self.query, ttl=timeout + 5) for node in sorted(strangers)]
        replies = self.grid.send_and_receive(hellos, timeout=timeout)
        for reply in sorted(replies, key=lambda reply: reply.metadata.src_node_id):
            node = reply.metadata.src_node_id
            if node in strangers and node not in self._greeted:
                self._greeted.add(node)
                if problem := self._admit(node, online, reply):
                    self._refusals[node] = f"{online[node] or f'node {node}'} {problem}"
                    self.emit(Notice(self._refusals[node]))

    def _admit(self, node: int, online: dict[int, str], reply: Message) -> str | None:
        """Enter the node as a lab, or say why not."""
        if reply.has_error():
            return f"could not join: {(reply.error.reason or '')[-300:]}"
        properties = dict(reply.content.config_records.get(CONFIG, {}))
        if properties.get("version") != __version__:
            return f"runs qsd-flower {properties.get('version')!s:.20}, not {__version__}"
        try:
            introduction = unpack(properties.get("introduction"), Introduction)
        except (msgspec.DecodeError, TypeError, ValueError):
            return "sent a damaged introduction"
        labs = introduction.labs
        is_one = len(labs) == 1 or (self.is_in_process and labs)
        if not is_one or not all(0 <= lab < self.clients for lab in labs):
            return f"is not one of this run's {self.clients} labs"
        claimed = f"lab-{labs[0]}"
        is_named_otherwise = online[node].startswith("lab-") and online[node] != claimed
        if is_named_otherwise or any(self.node_of.get(lab) in online for lab in labs):
            return f"claims to be {claimed}, which is another node"
        self.node_of |= dict.fromkeys(labs, node)
        self.introductions[node] = introduction
        return None
