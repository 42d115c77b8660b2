"""Flower's SuperLink, made to stay up and to hold many labs. It uses Flower's private names.

A lab's poll that finds nothing is held open until there is something, so an idle lab costs little
and still hears of a message at once. What a run leaves is freed when it ends.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import uvicorn
from flwr.app import Message
from flwr.common.constant import Status
from flwr.server.superlink.linkstate import linkstate_factory
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.date import now
from flwr.superlink import main
from flwr.superlink.cli import flower_superlink
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

from qsd_flower.federation.flower_internals import HOLD_HEADER, KEEP_ALIVE_SECONDS
from qsd_flower.federation.heap import release_memory

HOLD_SECONDS = 10  # well within the 30 s for which a lab waits for an answer
RUNS_ON_RECORD = 10
REQUESTS_AT_ONCE = 4


class LastingState(InMemoryLinkState):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._wakers: dict[int, Callable[[], object]] = {}  # by node

    def get_message_ins(
        self, node_id: int, limit: int | None, *, run_id: int | None = None
    ) -> list[Message]:
        """Flower's own checks every node's messages against every node, at each poll."""
        with self.lock:
            self._check_stored_messages({own.metadata.message_id for own in self._due(node_id)})
            due = [own for own in self._due(node_id) if run_id in (None, own.metadata.run_id)]
            for message in due[:limit]:
                message.metadata.delivered_at = now().isoformat()
        return due[:limit]

    async def until_due(self, node_id: int, seconds: float) -> None:
        woken = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        self._wakers[node_id] = wake
        if not self._due(node_id):
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), seconds)

    def _due(self, node_id: int) -> list[Message]:
        """Only whole messages: a lab that meets a missing part sleeps for a second."""
        return [
            message
            for message_id, message in self.message_ins_store.copy().items()
            if message.metadata.dst_node_id == node_id
            and not message.metadata.delivered_at
            and message_id not in self._object_push_session_by_root
            and self.object_store.get(message_id)
        ]

    def _cleanup_push_session(self, session_id: str, *, cleanup_messages: bool) -> None:
        """An upload has ended."""
        session = self._object_push_sessions.get(session_id)
        super()._cleanup_push_session(session_id, cleanup_messages=cleanup_messages)
        for message_id in session.root_object_ids if session else ():
            message = self.message_ins_store.get(message_id)
            if message and (wake := self._wakers.pop(message.metadata.dst_node_id, None)):
                wake()

    def finish_task(self, task_id: int, sub_status: str, details: str) -> bool:
        if has_finished := super().finish_task(task_id, sub_status, details):
            self._free_finished_runs()
            release_memory()
        return has_finished

    def _free_finished_runs(self) -> None:
        """All of them, since a run whose process was killed never reports its end."""
        finished = self.get_run_info(statuses=[Status.FINISHED])
        finished = sorted(finished, key=lambda run: run.finished_at)
        for run in finished:
            self.cleanup_run(run.run_id)
        with self.lock_task_store, self.lock:
            for run in finished[:-RUNS_ON_RECORD]:
                self.flwr_aid_to_run_ids[run.flwr_aid].discard(run.run_id)
                records: list[tuple[dict[Any, Any], int | None]] = [
                    (self.run_ids, run.run_id),
                    (self.run_connector_store, run.run_id),
                    (self.task_event_store, run.run_id),
                    (self.task_store, run.primary_task_id),
                    (self.task_logs, run.primary_task_id),
                ]
                if all(
                    own.run.series_id != run.series_id or own.run.run_id == run.run_id
                    for own in self.run_ids.values()
                ):
                    records += [
                        (self.run_series_store, run.series_id),
                        (self.run_series_context_store, run.series_id),
                    ]
                for store, key in records:
                    store.pop(key, None)


def hold_empty_polls(app: ASGIApp) -> ASGIApp:
    """Only the empty answer to a lab that has proved its key is held, so none can be lost."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_poll = scope.get("path") == "/v1/fleet/pull-messages"
        if not (is_poll and HOLD_HEADER.encode() in dict(scope["headers"])):
            return await app(scope, receive, send)
        parts: list[Any] = []

        async def keep(part: Any) -> None:
            parts.append(part)

        await app(scope, receive, keep)
        if parts and parts[0]["status"] == 200 and not any(part.get("body") for part in parts):
            node_id = scope["state"]["protobuf_request"].node.node_id
            await scope["app"].state.linkstate_factory.state().until_due(node_id, HOLD_SECONDS)
        for part in parts:
            await send(part)

    return serve


def take_turns(app: ASGIApp) -> ASGIApp:
    """Labs queue here, so that heartbeats and the ServerApp never wait behind hundreds of them."""
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        queues = path.startswith("/v1/fleet/") and path != "/v1/fleet/send-node-heartbeat"
        async with turns if queues else nullcontext():
            await app(scope, receive, send)

    return serve


def _only_under(prefix: str, layer: Any, app: ASGIApp) -> ASGIApp:
    wrapped = layer.cls(app, *layer.args, **layer.kwargs)
    return lambda scope, receive, send: (
        wrapped if scope.get("path", "").startswith(prefix) else app
    )(scope, receive, send)


def _middleware(stock: list[Any]) -> list[Any]:
    """Each of Flower's layers costs a task a request, even on the paths that it ignores."""
    prefixes = {
        main.ControlAuthenticationMiddleware: "/v1/control/",
        main.ControlLicenseMiddleware: "/v1/control/",
        main.ControlEventLogMiddleware: "/v1/control/",
        main.ControlSensitiveResponseMiddleware: "/v1/control/",
    }
    return [
        Middleware(hold_empty_polls),
        Middleware(take_turns),
        *(
            Middleware(partial(_only_under, prefixes[layer.cls], layer))
            if layer.cls in prefixes
            else layer
            for layer in stock
        ),
    ]


def _is_news(line: logging.LogRecord) -> bool:
    """A lab asks after an earlier run to learn whether it may forget it."""
    return not any(word in line.getMessage() for word in ("[Fleet.Push", "[Fleet.Get", "/get-run]"))


def run_superlink() -> None:
    """`flower-superlink`, with this process's arguments. It logs no line for each message."""
    vars(linkstate_factory)["InMemoryLinkState"] = LastingState
    vars(main)["_get_middleware"] = partial(_middleware, main._get_middleware())
    logging.getLogger("flwr").addFilter(_is_news)
    logging.getLogger("uvicorn.access").addFilter(lambda _: False)
    vars(uvicorn)["run"] = partial(uvicorn.run, timeout_keep_alive=KEEP_ALIVE_SECONDS + 15)
    flower_superlink()
