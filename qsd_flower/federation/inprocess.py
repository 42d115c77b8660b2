"""`runtime=inprocess`: no other process, and no Ray."""

from typing import Any, ClassVar

from qsd_flower.components import build
from qsd_flower.devices.device import Device
from qsd_flower.federation.order import Emit, Order, Train
from qsd_flower.federation.runtime import Labs, Runtime
from qsd_flower.simulation.world import blocks_of_labs


class InProcess(Runtime):
    shares_memory: ClassVar[bool] = True

    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        from flwr.app import Context, RecordDict

        from qsd_flower.federation.server_app import build_server_app, serve

        grid = self.make_grid(order, labs)
        app = build_server_app(lambda _run_config, grid: serve(order, grid, emit))
        app(grid, Context(grid.run.run_id, 0, {}, RecordDict(), {}))

    def make_grid(self, order: Order, labs: Labs) -> Any:
        """A node for each lab; with `device=numpy`, for each block of labs."""
        from qsd_flower.federation.bench import hosts_blocks
        from qsd_flower.federation.client_app import build_client_app
        from qsd_flower.federation.grids import InProcessGrid

        blocks = None
        if (
            isinstance(order, Train)
            and not labs.devices
            and hosts_blocks(build(order.protocol.device, Device, "device"))
        ):
            grouped = blocks_of_labs(order.protocol, order.world.population)
            blocks = {int(block[0]): block for block in grouped}
        app = build_client_app(devices=labs.devices, blocks=blocks)
        return InProcessGrid(
            app,
            [
                labs.node_config(lab) | {"waits": False, "is_hosted": True}
                for lab in blocks or range(order.clients)
            ],
        )


class OnGivenGrid(InProcess):
    """For a ServerApp that `flwr run` has already started on a grid."""

    def use(self, grid: Any) -> "OnGivenGrid":
        self.grid = grid
        return self

    def to_spec(self) -> dict[str, Any]:
        """A stored config cannot name the grid, and gives the same numbers in process."""
        return InProcess(name="inprocess").to_spec()

    def make_grid(self, order: Order, labs: Labs) -> Any:
        return self.grid
