"""`runtime=inprocess`: no other process, and no Ray."""

from typing import Any, ClassVar

from qsd_flower.federation.order import Emit, Order
from qsd_flower.federation.runtimes.runtime import Labs, Runtime, run_config


class InProcess(Runtime):
    shares_memory: ClassVar[bool] = True

    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        from flwr.app import Context, RecordDict

        from qsd_flower.federation.server_app import build_server_app

        grid = self.make_grid(labs, order.job.clients)
        context = Context(grid.run.run_id, 0, {}, RecordDict(), run_config(order))
        build_server_app(emit)(grid, context)

    def make_grid(self, labs: Labs, clients: int) -> Any:
        from qsd_flower.federation.client_app import build_client_app
        from qsd_flower.federation.grids import InProcessGrid

        return InProcessGrid(build_client_app(labs.objects), labs.node_configs(clients))


class OnGivenGrid(InProcess):
    """For a ServerApp that `flwr run` has already started on a grid."""

    def use(self, grid: Any) -> "OnGivenGrid":
        self.grid = grid
        return self

    def to_spec(self) -> dict[str, Any]:
        """A stored config cannot name the grid, and gives the same numbers in process."""
        return InProcess(name="inprocess").to_spec()

    def make_grid(self, labs: Labs, clients: int) -> Any:
        return self.grid
