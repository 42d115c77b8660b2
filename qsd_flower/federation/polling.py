"""Grids that look for replies many times a second."""

import time
from collections.abc import Iterable
from typing import Any

from flwr.app import Message
from flwr.serverapp import Grid

POLL_SECONDS = 0.05


class PollingGrid(Grid):
    def create_message(self, *args: Any, **kwargs: Any) -> Message:
        raise NotImplementedError("deprecated by Flower; call Message(...)")

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        pending = set(filter(None, self.push_messages(messages)))
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        replies: list[Message] = []
        while pending:
            replies += self.pull_messages(pending)
            pending -= {reply.metadata.reply_to_message_id for reply in replies}
            if not pending or time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        return replies


class PromptGrid(PollingGrid):
    """Wraps a grid, and looks for replies many times a second where Flower sleeps for three."""

    def __init__(self, inner: Grid) -> None:
        self.inner = inner

    def set_run(self, run: Any) -> None:
        self.inner.set_run(run)

    @property
    def run(self) -> Any:
        return self.inner.run

    def get_node_ids(self) -> Iterable[int]:
        return self.inner.get_node_ids()

    def get_nodes(self) -> Iterable[Any]:
        return self.inner.get_nodes()

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return self.inner.push_messages(messages)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return self.inner.pull_messages(message_ids)
