"""Flower's SuperNode, made to answer in its own process. It uses Flower's private names."""

import copy
import logging
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import httpx
from flwr.app import Context, Message
from flwr.supercore import heartbeat
from flwr.supercore.date import now
from flwr.supercore.inflatable.inflatable_utils import pull_and_inflate_object_from_tree
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supernode import fleet_http_connection
from flwr.supernode import start_client_internal as stock
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.nodestate.in_memory_nodestate import InMemoryNodeState

from qsd_flower.federation.flower_internals import HOLD_HEADER, KEEP_ALIVE_SECONDS
from qsd_flower.federation.heap import release_memory

Answer = Callable[[Message, Context], Message | None]
NAP_SECONDS = 0.2  # between empty polls, if the server does not hold them
RETRY_SECONDS = 1
HEARTBEAT_SECONDS = 10  # Flower's least. A lab beats at 0.8 of it, and is gone after twice it
_may_wait = ContextVar("may_wait", default=False)


def run_supernode(
    answer: Answer, explain: Callable[..., bool], *, address: str, certificate: bytes, key: Any
) -> None:
    """Flower's SuperNode loop, with `answer` in place of a new ClientApp process per message.

    The app bundle that the server sends is never unpacked or run, and no port is opened. A message
    whose answer is None is tried again until another comes. `explain` is told of refusals.
    """
    vars(fleet_http_connection)["FleetHttpClient"] = _persistent_client(explain)
    vars(fleet_http_connection)["HEARTBEAT_DEFAULT_INTERVAL"] = HEARTBEAT_SECONDS
    vars(heartbeat).update(HEARTBEAT_DEFAULT_INTERVAL=HEARTBEAT_SECONDS, HEARTBEAT_CALL_TIMEOUT=0)
    if threading.current_thread() is threading.main_thread():
        stock.register_signal_handlers(
            stock.EventType.RUN_SUPERNODE_LEAVE, exit_message="SuperNode terminated gracefully."
        )
    with stock._init_connection(address, False, certificate, (key, key.public_key())) as calls:
        node, next_poll = _Node(*calls), 0.0
        logging.getLogger("flwr").info("SuperNode ID: %s", calls[0])
        while True:
            _may_wait.set(node.held is None)
            if node.pull():
                next_poll = 0.0
            elif node.held:
                time.sleep(RETRY_SECONDS)
            else:
                time.sleep(max(next_poll - time.monotonic(), 0))
                next_poll = time.monotonic() + NAP_SECONDS
            node.reply(answer)


class _Node:
    """It keeps one message, which is `held` until it is answered, and the runs that still go on."""

    def __init__(self, node_id: int, *calls: Any) -> None:
        names = "receive send get_run get_fab pull_object push_object confirm_message_received"
        self.calls = dict(zip(names.split(), calls, strict=True))
        self.send, self.push_object = self.calls.pop("send"), self.calls.pop("push_object")
        self.objects = InMemoryObjectStore()
        self.state = InMemoryNodeState(self.objects)
        self.state.set_node_id(node_id)
        self.held: Message | None = None

    def pull(self) -> bool:
        state, objects, known = self.state, self.objects, set(self.state.run_store)
        run_id = stock._pull_and_store_message(
            state, objects, {}, trusted_entities=None, **self.calls
        )
        state.task_store.clear()  # Flower makes one for each message, for a process to claim
        for stored in state.get_messages_legacy(is_reply=False):
            if self.held:
                state.delete_messages(message_ids=[self.held.metadata.message_id])
            message_id = stored.metadata.message_id
            state.record_message_processing_start(message_id)
            self.held = pull_and_inflate_object_from_tree(
                objects.get_object_tree(message_id),
                objects.get,  # type: ignore[arg-type]
                objects.delete,
                return_type=Message,
            )
            vars(self.held.metadata)["_message_id"] = message_id
        is_new = run_id is not None and run_id not in known
        if is_new and (ended := set(filter(self._has_ended, known))):
            self._forget(ended)
            release_memory()
        return run_id is not None

    def reply(self, answer: Answer) -> None:
        if self.held is None:
            return
        run = self.state.run_store[self.held.metadata.run_id]
        context = self.state.run_series_context_store[run.series_id]
        if reply := answer(copy.deepcopy(self.held), context):
            self.state.record_message_processing_end(self.held.metadata.message_id)
            self.held = None
            stock._insert_message(reply, self.state, self.objects)
            stock._push_messages(self.state, self.objects, self.send, self.push_object)

    def _has_ended(self, run_id: int) -> bool:
        try:
            self.calls["get_run"](run_id)
        except (stock.RunNotRunningException, httpx.HTTPStatusError):
            return True
        return False

    def _forget(self, run_ids: set[int]) -> None:
        """A run's context holds its session of masks, its latest reply and its count of shots."""
        state = self.state
        for run_id in run_ids:
            del state.run_store[run_id]
            self.objects.delete_objects_in_run(run_id)
        runs = state.run_store.values()
        for series_id in state.run_series_context_store.keys() - {run.series_id for run in runs}:
            del state.run_series_context_store[series_id]
        for fab_hash in state.fab_store.keys() - {run.fab_hash for run in runs}:
            del state.fab_store[fab_hash]


def _persistent_client(explain: Callable[..., bool]) -> type:
    """Flower's own ends the process when it is refused, even in the middle of a measurement."""

    class Client(FleetHttpClient):
        def __init__(self, url: str, *, verify: Any, **options: Any) -> None:
            """With httpx's own limits, each heartbeat would begin with a TLS handshake."""
            super().__init__(url, verify=verify, **options)
            limits = httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS)
            self._client = httpx.Client(verify=verify, timeout=self._client.timeout, limits=limits)

        def ActivateNode(self, request: Any) -> Any:
            while True:
                try:
                    return super().ActivateNode(request)
                except httpx.HTTPError as error:
                    if not explain(error, now(), is_joining=True):
                        raise
                time.sleep(RETRY_SECONDS)

        def PullMessages(self, request: Any) -> Any:
            self._client.headers.pop(HOLD_HEADER, None)
            if _may_wait.get():
                self._client.headers[HOLD_HEADER] = "1"
            return super().PullMessages(request)

        def SendNodeHeartbeat(self, request: Any) -> Any:
            try:
                return super().SendNodeHeartbeat(request)
            except httpx.HTTPStatusError as error:
                explain(error, now(), is_joining=False)
                # The main loop meets the same refusal once the shots are safe, and ends then.
                raise httpx.TransportError(str(error)) from None

    return Client
