"""Names from outside Flower's public API, which pin its minor version.

Only `flower_superlink` and `flower_supernode` use others.
"""

import secrets
from pathlib import Path
from typing import Any

from flwr.common.config import flatten_dict, parse_config_args
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity
from flwr.supercore.utils import get_flwr_home

__all__ = ["flatten_dict", "get_flwr_home", "parse_config_args"]

KEEP_ALIVE_SECONDS = 60  # a client's; the SuperLink and nginx wait longer
HOLD_HEADER = "qsd-flower-hold"  # a lab asks that its poll be held until there is a message


def start_local_run() -> Run:
    """A run for a grid with no SuperLink. Flower needs one before it creates a message."""
    run = Run.create_empty(run_id=secrets.randbits(62))
    TaskIdentity.task_id, TaskIdentity.run_id = 1, run.run_id
    TaskIdentity.node_id = SUPERLINK_NODE_ID
    return run


def control_api(address: str, certificate: Path | None) -> tuple[Any, Any]:
    """A client of a SuperLink's Control API, and the module with its requests."""
    from flwr.proto import control_pb2
    from flwr.supercore.control.control_http_client import ControlHttpClient

    trusted = certificate.read_bytes() if certificate else None
    return ControlHttpClient.from_server_address(address, False, trusted, []), control_pb2


def start_run_request(pyproject: str, run_config: dict[str, Any], nodes: int | None) -> Any:
    """Start the app that `pyproject` describes; on `nodes` simulated SuperNodes, if given."""
    from flwr.cli.build import build_fab_from_files
    from flwr.common.serde import user_config_to_proto
    from flwr.proto.control_pb2 import StartRunRequest
    from flwr.proto.fab_pb2 import Fab
    from flwr.proto.federation_config_pb2 import SimulationConfig
    from flwr.supercore.inflatable.inflatable_object import get_object_id

    content, _ = build_fab_from_files({"pyproject.toml": pyproject.encode()})
    simulation = SimulationConfig(num_supernodes=nodes, client_resources_num_cpus=1)
    return StartRunRequest(
        fab=Fab(hash_str=get_object_id(content), content=content),
        override_config=user_config_to_proto(run_config),
        override_federation_config=simulation if nodes else None,
    )
