"""`flower-simulation`, the command that Flower dropped, as a way into `runtime=simulation`."""

import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from qsd_flower.cli.exits import Parser, reported_errors
from qsd_flower.errors import InputError
from qsd_flower.files import read_text


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="flower-simulation", description="Run qsd-flower on Flower's simulator.")
    parser.add_argument("--app", type=Path, help="a qsd-flower checkout, for its run config")
    parser.add_argument("--num-supernodes", type=int, metavar="N", help="clients (default 10)")
    parser.add_argument("--run-config", action="append", metavar="'key=value ...'")
    arguments = parser.parse_args(argv)
    with reported_errors():
        from qsd_flower.api.flower_app import settings_of
        from qsd_flower.cli.commands import run_and_describe
        from qsd_flower.config.overrides import merge
        from qsd_flower.config.settings import resolve
        from qsd_flower.federation.flower_internals import flatten_dict, parse_config_args

        defaults = flatten_dict(_app_config(arguments.app)) if arguments.app else {}
        values = settings_of(defaults | parse_config_args(arguments.run_config))
        if arguments.num_supernodes is not None:
            values = merge(values, {"clients": arguments.num_supernodes})
        sys.exit(run_and_describe(resolve(values | {"runtime": "simulation"})))


def _app_config(app: Path) -> dict[str, object]:
    project = tomllib.loads(read_text(app / "pyproject.toml", max_megabytes=1))
    flower_app = project.get("tool", {}).get("flwr", {}).get("app", {})
    if not flower_app.get("components", {}).get("serverapp", "").startswith("qsd_flower."):
        raise InputError(f"{app} is not a qsd-flower app; start other apps with `flwr run`")
    return flower_app.get("config", {})
