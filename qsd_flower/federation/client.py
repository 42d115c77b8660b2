"""The one Flower client, and how a lab builds it from a job and its own node config."""

from collections.abc import Callable
from typing import Any

from flwr.client import NumPyClient

from qsd_flower import __version__
from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.components import build
from qsd_flower.devices.device import Device
from qsd_flower.federation.job import Job
from qsd_flower.federation.node_config import NodeConfig
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods.method import Method, Task


class LabClient(NumPyClient):
    """A lab. It reaches its samples through `open_batch(round)`, and never sees a state."""

    def __init__(
        self,
        method: Method,
        task: Task,
        open_batch: Callable[[int], Batch],
        properties: dict[str, Any],
    ) -> None:
        self.method, self.task, self.open_batch = method, task, open_batch
        self.properties = {"version": __version__, **properties}

    def get_properties(self, config: dict[str, Any]) -> dict[str, Any]:
        return self.properties

    def fit(
        self, parameters: list[Array], config: dict[str, Any]
    ) -> tuple[list[Array], int, dict[str, Any]]:
        """The method's reply, then the shots spent in each repeat; and the samples used."""
        batch = self.open_batch(config["server-round"])
        if not len(batch.labels):
            return [], 0, {}
        return (
            [*self.method.train(self.task, batch, parameters), batch.shots],
            len(batch.labels),
            {},
        )


def measuring_client(job: Job, node: NodeConfig, given: Device | None = None) -> LabClient:
    """A lab that takes new shots on a device."""
    job, client = node.applied_to(job), node.client
    dataset, fault = job.dataset(client), job.fault(client)
    device = given or build(job.device, Device, "device")
    device.open(job.sources[client], client)

    def open_batch(round_: int) -> Batch:
        return Batch(
            dataset.labels(round_),
            job.classes,
            device,
            fault,
            rng=keyed_rng(job.seed, "learner", client, round_),
            device_rng=keyed_rng(job.seed, "device", client, round_),
        )

    properties = {"client": client, "own_data": node.has_own_data}
    return LabClient(job.learner, job.task, open_batch, properties)
