"""The one ServerApp. Its run config holds an order, and it answers with events."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from qsd_flower.errors import InputError, QsdError
from qsd_flower.federation import training
from qsd_flower.federation.grids import PromptGrid
from qsd_flower.federation.job import Job, briefing
from qsd_flower.federation.order import Emit, Order, print_event
from qsd_flower.federation.roster import Roster


def build_server_app(
    emit: Emit = print_event,
    without_order: Callable[[Mapping[str, Any], Grid], None] | None = None,
) -> ServerApp:
    """`without_order` handles a plain `flwr run`, whose run config holds settings."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        if without_order:
            return without_order(context.run_config, grid)
        return serve(msgspec.json.decode(str(context.run_config["order"]), type=Order), grid, emit)

    return app


def serve(order: Order, grid: Grid, emit: Emit) -> None:
    """Carry out the order. The last event is its result, or the error that ended it."""
    job, flower_log = order.job, logging.getLogger("flwr")
    roster = Roster(PromptGrid(grid), job.clients, briefing(job), order.patience.wait, emit)
    level = flower_log.level
    flower_log.setLevel(logging.WARNING)
    try:
        assert isinstance(job, Job)
        result = training.train(job, order, roster)
    except QsdError as error:
        emit({"kind": "error", "text": str(error), "is_input": isinstance(error, InputError)})
        raise
    finally:
        flower_log.setLevel(level)
    emit({"kind": "result", **result})


app = build_server_app()
