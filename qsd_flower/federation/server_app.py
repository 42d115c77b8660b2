"""The one ServerApp. It carries out an order, and answers with events."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from qsd_flower.errors import InputError, one_line
from qsd_flower.federation.collecting import collect
from qsd_flower.federation.link import call_back
from qsd_flower.federation.order import Emit, Failure, Order, Train
from qsd_flower.federation.training import train


def serve(order: Order, grid: Grid, emit: Emit) -> None:
    """The last event is the order's result."""
    flower_log = logging.getLogger("flwr")
    level = flower_log.level
    flower_log.setLevel(logging.WARNING)
    try:
        emit(train(order, grid, emit) if isinstance(order, Train) else collect(order, grid, emit))
    finally:
        flower_log.setLevel(level)


def serve_the_caller(run_config: Mapping[str, Any], grid: Grid) -> None:
    order, emit = call_back(run_config)
    try:
        serve(order, grid, emit)
    except Exception as error:
        emit(Failure(one_line(error), isinstance(error, InputError)))
        raise


def build_server_app(
    handle: Callable[[Mapping[str, Any], Grid], None] = serve_the_caller,
) -> ServerApp:
    """`handle` gets the run config, finds the order from it, and has it served on the grid."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        handle(context.run_config, grid)

    return app


app = build_server_app()
