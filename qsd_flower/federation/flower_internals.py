"""Every name that is used from outside Flower's public API. They pin its minor version."""

import copy
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from flwr.app import Context, Message
from flwr.common.config import flatten_dict, parse_config_args
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity
from flwr.supercore.utils import get_flwr_home

__all__ = ["flatten_dict", "get_flwr_home", "parse_config_args"]

Answer = Callable[[Message, Context], Message | None]
NAP_SPEED_UP = 15
RETRY_SECONDS = 1
HEARTBEAT_SECONDS = 10  # Flower's least; a lab counts as gone after two


def start_local_run() -> Run:
    """A run for a grid with no SuperLink. Flower needs one before it creates a message."""
    run = Run.create_empty(run_id=secrets.randbits(62))
    TaskIdentity.task_id, TaskIdentity.run_id = 1, run.run_id
    TaskIdentity.node_id = SUPERLINK_NODE_ID
    return run


def control_api(address: str, certificate: Path | None) -> tuple[Any, Any]:
    """A client of a SuperLink's Control API, and the module with its requests."""
    from flwr.proto import control_pb2
    from flwr.supercore.control.control_http_client import ControlHttpClient

    trusted = certificate.read_bytes() if certificate else None
    return ControlHttpClient.from_server_address(address, False, trusted, []), control_pb2


def start_run_request(pyproject: str, run_config: dict[str, Any], nodes: int | None) -> Any:
    """Start the app that `pyproject` describes; on `nodes` simulated SuperNodes, if given."""
    from flwr.cli.build import build_fab_from_files
    from flwr.common.serde import user_config_to_proto
    from flwr.proto.control_pb2 import StartRunRequest
    from flwr.proto.fab_pb2 import Fab
    from flwr.proto.federation_config_pb2 import SimulationConfig
    from flwr.supercore.inflatable.inflatable_object import get_object_id

    content, _ = build_fab_from_files({"pyproject.toml": pyproject.encode()})
    simulation = SimulationConfig(num_supernodes=nodes, client_resources_num_cpus=1)
    return StartRunRequest(
        fab=Fab(hash_str=get_object_id(content), content=content),
        override_config=user_config_to_proto(run_config),
        override_federation_config=simulation if nodes else None,
    )


def run_superlink() -> None:
    """`flower-superlink`, with this process's arguments."""
    from flwr.superlink.cli import flower_superlink

    flower_superlink()


def run_supernode(
    answer: Answer,
    explain: Callable[..., bool],
    *,
    address: str,
    certificate: bytes,
    key: Any,
) -> None:
    """Flower's SuperNode loop, with `answer` in place of a new ClientApp process per message.

    The app bundle that the server sends is never unpacked or run, and no port is opened. A message
    whose answer is None is tried again until another comes. `explain` is told of refusals.
    """
    from flwr.supercore import heartbeat
    from flwr.supercore.inflatable.inflatable_utils import pull_and_inflate_object_from_tree
    from flwr.supercore.object_store import ObjectStoreFactory
    from flwr.supernode import fleet_http_connection
    from flwr.supernode import start_client_internal as loop
    from flwr.supernode.nodestate import NodeStateFactory

    pull, push_replies = loop._pull_and_store_message, loop._push_messages
    held: Message | None = None

    def pull_or_retry(**connection: Any) -> int | None:
        run_id = pull(**connection)
        if run_id is None and held:
            time.sleep(RETRY_SECONDS)
            return held.metadata.run_id
        return run_id

    def answer_then_push(state: Any, object_store: Any, **connection: Any) -> None:
        nonlocal held
        for stored in state.get_messages_legacy(is_reply=False):
            message_id = stored.metadata.message_id
            state.record_message_processing_start(message_id)
            held = pull_and_inflate_object_from_tree(
                object_store.get_object_tree(message_id),
                object_store.get,
                object_store.delete,
                return_type=Message,
            )
            vars(held.metadata)["_message_id"] = message_id
        if held is None:
            return
        context = state.get_run_series_context(state.get_run(held.metadata.run_id).series_id)
        if reply := answer(copy.deepcopy(held), context):
            state.record_message_processing_end(held.metadata.message_id)
            held = None
            loop._insert_message(reply, state, object_store)
            push_replies(state=state, object_store=object_store, **connection)

    vars(fleet_http_connection)["FleetHttpClient"] = _persistent_client(explain)
    vars(loop).update(_pull_and_store_message=pull_or_retry, _push_messages=answer_then_push)
    vars(loop)["time"] = SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / NAP_SPEED_UP))
    for module in (heartbeat, fleet_http_connection):
        vars(module)["HEARTBEAT_DEFAULT_INTERVAL"] = HEARTBEAT_SECONDS
    loop.start_client_internal(
        state_factory=NodeStateFactory(objectstore_factory=ObjectStoreFactory()),
        server_address=address,
        node_config={},
        root_certificates=certificate,
        insecure=False,
        authentication_keys=(key, key.public_key()),
        isolation="process",
    )


def _persistent_client(explain: Callable[..., bool]) -> type:
    """Flower's own ends the process when it is refused, even in the middle of a measurement."""
    import httpx
    from flwr.supercore.date import now
    from flwr.supernode.fleet_http_client import FleetHttpClient

    class Client(FleetHttpClient):
        def ActivateNode(self, request: Any) -> Any:
            while True:
                try:
                    return super().ActivateNode(request)
                except httpx.HTTPError as error:
                    if not explain(error, now(), is_joining=True):
                        raise
                time.sleep(RETRY_SECONDS)

        def SendNodeHeartbeat(self, request: Any) -> Any:
            try:
                return super().SendNodeHeartbeat(request)
            except httpx.HTTPStatusError as error:
                explain(error, now(), is_joining=False)
                # The main loop meets the same refusal once the shots are safe, and ends then.
                raise httpx.TransportError(str(error)) from None

    return Client
