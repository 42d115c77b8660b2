"""The project as a standard Flower app, for `flwr run .`."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from qsd_flower.api.run import run_with
from qsd_flower.config.overrides import Values, bare, gather
from qsd_flower.config.settings import resolve
from qsd_flower.errors import FederationError
from qsd_flower.federation.grids import count_nodes
from qsd_flower.federation.inprocess import OnGivenGrid
from qsd_flower.federation.order import Patience
from qsd_flower.federation.server_app import build_server_app
from qsd_flower.reporting.describe import describe_round, describe_run


def settings_of(run_config: Mapping[str, Any]) -> Values:
    given = {key: value for key, value in run_config.items() if value != ""}
    return gather(shlex.split(str(given.pop("overrides", ""))), given)


def run_on_grid(run_config: Mapping[str, Any], grid: Any) -> None:
    values = settings_of(run_config)
    if "clients" not in map(bare, values) and not values.setdefault(
        "clients", count_nodes(grid, Patience().wait)
    ):
        raise FederationError("no SuperNode has connected")
    settings = replace(resolve(values), runtime=OnGivenGrid().use(grid))
    result = run_with(settings, lambda row: print(describe_round(row)))
    print(describe_run(replace(result, out=result.out.resolve())))


app = build_server_app(run_on_grid)
