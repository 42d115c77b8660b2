"""What a runtime is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from qsd_flower.components import Component
from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.order import Emit, Event, Order, Patience


@dataclass(frozen=True)
class Labs:
    """For labs that the runtime starts: additions to their node configs, or objects in memory."""

    settings: Sequence[dict[str, Any]] = field(default_factory=list)
    objects: Sequence[Any] | None = None

    def node_configs(self, clients: int) -> list[dict[str, Any]]:
        settings = self.settings or [{}] * clients
        return [{"partition-id": client, **own} for client, own in enumerate(settings)]


class Runtime(Component):
    shares_memory: ClassVar[bool] = False

    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        """Have the ServerApp carry out `order`, and pass its events to `emit`."""
        raise NotImplementedError

    def patience(self) -> Patience:
        return Patience()

    def execute(self, job: Any, labs: Labs, emit: Emit, checkpoint: Path | None = None) -> Event:
        """The job's result. Its rounds and warnings go to `emit` as they come."""
        if labs.objects and not self.shares_memory:
            raise InputError("devices and counts given as Python objects need runtime=inprocess")
        last: list[Event] = []

        def sort(event: Event) -> None:
            (last.append if event["kind"] in ("result", "error") else emit)(event)

        folder = str(checkpoint.resolve()) if checkpoint else ""
        self.carry(Order(job, self.patience(), folder), labs, sort)
        if last[0]["kind"] == "error":
            raise (InputError if last[0]["is_input"] else FederationError)(last[0]["text"])
        return last[0]


def run_config(order: Order) -> dict[str, Any]:
    return {"order": msgspec.json.encode(order).decode()}
