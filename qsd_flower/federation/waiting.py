"""How long the server waits for each lab."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from flwr.app import Message
from flwr.serverapp import Grid

from qsd_flower.federation.messages import Introduction
from qsd_flower.federation.order import Emit, Notice
from qsd_flower.federation.polling import POLL_SECONDS, PromptGrid

NO_EXPIRY = 10 * 365 * 86400.0
RETURN_SECONDS = 4  # a killed lab can connect again only once the SuperLink has dropped it
FIRST_NOTICE_SECONDS, LONGEST_SILENCE = 60, 3600
MOST_MISSES = 2


def lab_names(clients: Iterable[int]) -> str:
    names = [f"lab-{client}" for client in sorted(clients)]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


@dataclass
class _Request:
    """`session` is when its node connected. `loss` is the SuperLink's word that it went astray."""

    message: Message
    session: str
    id: str = ""
    loss: Message | None = None
    give_up_at: float = float("inf")


class PatientGrid(PromptGrid):
    """Waits for a real lab for as long as it is online. A timeout bounds only the other nodes."""

    def __init__(self, inner: Grid, introductions: Mapping[int, Introduction], emit: Emit) -> None:
        super().__init__(inner)
        self.introductions, self.emit = introductions, emit
        self.heard: set[int] = set()  # nodes that have answered their latest message
        self._last_seen: dict[int, Any] = {}
        self._overdue: dict[str, int] = {}  # the node of each message that timed out
        self._misses: Counter[tuple[int, str]] = Counter()  # in a row, by node and session

    def get_nodes(self) -> Iterable[Any]:
        nodes = {node.node_id: node for node in self.inner.get_nodes()}
        self._last_seen |= nodes
        return nodes.values()

    def too_slow(self) -> set[int]:
        """Simulated labs that are still at an earlier request, or that keep missing the timeout."""
        for late in self.pull_messages(list(self._overdue)) if self._overdue else ():
            self._overdue.pop(late.metadata.reply_to_message_id, None)
        return {*self._overdue.values()} | {
            node
            for (node, session), misses in self._misses.items()
            if misses >= MOST_MISSES and session == self.session(node)
        }

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        pending, replies = self._push(list(messages)), []
        start, limit = time.monotonic(), float("inf") if timeout is None else timeout
        notice_at, look_at = min(limit, FIRST_NOTICE_SECONDS), 0.0
        while True:
            replies += self._pull(pending)
            waited = time.monotonic() - start
            if waited > limit:
                for node in [node for node in pending if not self._is_real(node)]:
                    self._time_out(node, pending.pop(node))
            if pending and waited > look_at:
                replies += self._follow_restarts(pending)
                look_at = waited + 0.5
            if not pending:
                return replies
            if waited > notice_at:
                self._tell_of(pending, waited)
                notice_at = waited + min(max(waited, FIRST_NOTICE_SECONDS), LONGEST_SILENCE)
            time.sleep(min(max(POLL_SECONDS, waited / 100), 1))

    def _push(self, messages: list[Message]) -> dict[int, _Request]:
        requests = {}
        for message in messages:
            if (node := message.metadata.dst_node_id) in self.introductions:
                message.metadata.ttl = NO_EXPIRY
            self.heard.discard(node)
            requests[node] = _Request(message, self.session(node))
        ids = list(self.push_messages(messages)) if messages else []
        for request, message_id in zip(requests.values(), ids, strict=False):
            request.id = message_id
        return {node: request for node, request in requests.items() if request.id}

    def _pull(self, pending: dict[int, _Request]) -> list[Message]:
        """The replies that have come. Their requests leave `pending`."""
        node_of = {request.id: node for node, request in pending.items() if not request.loss}
        replies = []
        for reply in self.pull_messages(list(node_of)) if node_of else ():
            node = node_of.get(reply.metadata.reply_to_message_id, -1)
            if node in pending and reply.metadata.src_node_id != node and self._is_real(node):
                seen = self._last_seen.get(node)
                pending[node].loss = reply
                pending[node].give_up_at = seen.online_until + RETURN_SECONDS if seen else 0
                continue
            replies.append(reply)
            if request := pending.pop(node, None):
                self._misses.pop((node, request.session), None)
                if not reply.has_error():
                    self.heard.add(node)
        return replies

    def _follow_restarts(self, pending: dict[int, _Request]) -> list[Message]:
        """Ask again the real labs that are back. Give up those that are gone, once nobody else is
        awaited."""
        online = {node.node_id for node in self.get_nodes()}
        for node in online & pending.keys():
            old = pending[node].message
            if self._is_real(node) and pending[node].session != self.session(node):
                self.emit(Notice(f"{self._name(node)} is back, and is asked again"))
                kind, group = old.metadata.message_type, old.metadata.group_id
                del pending[node]
                pending |= self._push([Message(old.content, node, kind, group_id=group)])
        if any(time.time() < request.give_up_at for request in pending.values()):
            return []
        return [loss for node in list(pending) if (loss := pending.pop(node).loss)]

    def _time_out(self, node: int, request: _Request) -> None:
        if node not in self.introductions:
            return
        self._overdue[request.id] = node
        self._misses[node, request.session] += 1
        if self._misses[node, request.session] == MOST_MISSES:
            text = f"{self._name(node)} keeps missing runtime.round_timeout, and is asked no more"
            self.emit(Notice(text))

    def _tell_of(self, pending: dict[int, _Request], waited: float) -> None:
        working = [
            node for node in pending if node in self.introductions and not pending[node].loss
        ]
        if labs := [lab for node in working for lab in self.introductions[node].labs]:
            since = timedelta(seconds=round(waited))
            self.emit(Notice(f"waiting for {lab_names(labs)}: online, and at work for {since}"))

    def _is_real(self, node: int) -> bool:
        return node in self.introductions and not self.introductions[node].is_exact

    def session(self, node: int) -> str:
        """It changes when the node is restarted."""
        return self._last_seen[node].last_activated_at if node in self._last_seen else ""

    def _name(self, node: int) -> str:
        return lab_names(self.introductions[node].labs)
