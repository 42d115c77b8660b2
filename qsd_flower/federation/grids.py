"""A Flower grid that needs no other process."""

import time
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid

from qsd_flower.errors import BadAnswer, Waiting
from qsd_flower.federation.flower_internals import start_local_run
from qsd_flower.federation.polling import PollingGrid


class InProcessGrid(PollingGrid):
    """Each node is a call to the ClientApp. A lab's exception is the caller's."""

    def __init__(self, client_app: ClientApp, node_configs: Sequence[dict[str, Any]]) -> None:
        self._run = start_local_run()
        self._app = client_app
        self._contexts = {
            node: Context(self._run.run_id, node, config, RecordDict(), {})
            for node, config in enumerate(node_configs, start=2)  # node 1 is the server
        }
        self._ids = map(str, count())
        self._replies: dict[str, Message] = {}

    def set_run(self, run: Any) -> None:
        self._run = run

    @property
    def run(self) -> Any:
        return self._run

    def get_node_ids(self) -> Iterable[int]:
        return self._contexts.keys()

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        waits: list[Waiting] = []
        for message in messages:
            message_id = vars(message.metadata)["_message_id"] = next(self._ids)
            context = self._contexts[message.metadata.dst_node_id]
            try:
                self._replies[message_id] = self._app(message, context)
            except Waiting as waiting:  # the other labs get to make their requests too
                waits.append(waiting)
            yield message_id
        for refused in (waiting for waiting in waits if isinstance(waiting, BadAnswer)):
            raise refused
        if waits:
            questions = [question for waiting in waits for question in waiting.questions]
            raise Waiting("\n".join(map(str, waits)), questions)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return [self._replies.pop(message_id) for message_id in message_ids]


def count_nodes(grid: Grid, wait: float) -> int:
    """How many nodes there are, once there are some and no more arrive."""
    deadline, before = time.monotonic() + wait, -1
    while (now := len(list(grid.get_node_ids()))) != before or not now:
        if time.monotonic() > deadline:
            break
        before = now
        time.sleep(1)
    return now
