"""The one ClientApp: it carries messages to and from a `LabClient`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from flwr.app import ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from qsd_flower.federation.client import LabClient, measuring_client
from qsd_flower.federation.job import Job
from qsd_flower.federation.node_config import NodeConfig
from qsd_flower.federation.records import from_record, to_record


def build_client_app(given: Sequence[Any] | None = None) -> ClientApp:
    """`given` holds each lab's device or counts, where they are objects in this process."""
    app = ClientApp()
    # Only a cache: any message is enough to build its client again.
    clients: dict[int, tuple[tuple[int, str], LabClient]] = {}

    def client_for(message: Message, context: Context) -> LabClient:
        key = (context.run_id, str(message.content["config"]["job"]))
        if context.node_id not in clients or clients[context.node_id][0] != key:
            job, node = _decode(key[1]), NodeConfig(context.node_config)
            own = given[node.client] if given else None
            clients[context.node_id] = key, measuring_client(job, node, own)
        return clients[context.node_id][1]

    @app.query()
    def introduce(message: Message, context: Context) -> Message:
        properties = ConfigRecord(client_for(message, context).get_properties({}))
        return Message(RecordDict({"properties": properties}), reply_to=message)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        received = list(from_record(message.content.array_records["arrays"]).values())
        config = dict(message.content["config"])
        arrays, samples, _ = client_for(message, context).fit(received, config)
        metrics = MetricRecord({"num-examples": samples})
        return Message(
            RecordDict({"arrays": to_record(arrays), "metrics": metrics}), reply_to=message
        )

    return app


@lru_cache(maxsize=1)
def _decode(job: str) -> Job:
    return msgspec.json.decode(job, type=Job)


app = build_client_app()
