"""The one ClientApp: it carries messages to and from a `LabClient`, or a lab's counts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from qsd_flower.arrays import Array
from qsd_flower.devices.device import Device
from qsd_flower.federation.client import LabClient
from qsd_flower.federation.guard import Guard
from qsd_flower.federation.lab_counts import answer_fits
from qsd_flower.federation.lab_runs import answer_runs
from qsd_flower.federation.messages import (
    CONFIG,
    MASKS,
)
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.policy_file import make_policy
from qsd_flower.federation.wire import unpack
from qsd_flower.learning.protocol import Protocol


def build_client_app(
    *,
    mods: Sequence[Any] = (),
    policy: LabPolicy | None = None,
    devices: Sequence[Device] | None = None,
    blocks: Mapping[int, Array] | None = None,
) -> ClientApp:
    """Flower's `mods` wrap each request for data. With no `policy`, a node's config is its own.

    In one process, `devices` has each lab's device, and `blocks` the labs that its node hosts.
    """
    app = ClientApp()
    # Only a cache: any message is enough to build its client again.
    clients: dict[int, tuple[tuple[int, Any], LabClient]] = {}

    def client_for(message: Message, context: Context) -> LabClient:
        key: tuple[int, Any] = (context.run_id, message.content[CONFIG]["protocol"])
        if context.node_id not in clients or clients[context.node_id][0] != key:
            own = policy or _policy_of(context)
            lab = own.partition_id
            device, labs = devices[lab] if devices else None, blocks[lab] if blocks else None
            clients[context.node_id] = key, LabClient(_protocol(key[1]), own, device, labs)
        return clients[context.node_id][1]

    answer_runs(app, client_for, mods)
    answer_fits(app, lambda context: policy or _policy_of(context), mods)

    @app.query(MASKS)
    def masks(message: Message, context: Context) -> Message:
        is_run = "protocol" in message.content[CONFIG]
        is_simulated = is_run and client_for(message, context).is_simulated
        own = policy or _policy_of(context)
        return Guard(own, context, message).answer(is_simulated=is_simulated)

    return app


def _policy_of(context: Context) -> LabPolicy:
    """Flower's Simulation Runtime gives its nodes just two keys, and they are the user's own."""
    policy = make_policy(context.node_config)
    is_simulated = context.node_config.keys() == {"partition-id", "num-partitions"}
    return (
        msgspec.structs.replace(policy, trust_server=True, is_hosted=True)
        if is_simulated
        else policy
    )


@lru_cache(maxsize=1)
def _protocol(packed: bytes) -> Protocol:
    return unpack(packed, Protocol)


app = build_client_app()
