"""The operator's use of a SuperLink: register labs, submit an order and follow its events."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from cryptography.hazmat.primitives import serialization

from qsd_flower import __version__
from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.flower_internals import control_api, start_run_request
from qsd_flower.federation.link import Line
from qsd_flower.federation.order import Emit, Notice, Order
from qsd_flower.files import write_text
from qsd_flower.simulation.evaluator import Scores

START_SECONDS = 60
# The bundle holds no code: it points at the package that the server has installed.
PYPROJECT = f"""
[project]
name = "qsd-flower"
version = "{__version__}"
description = "Federated quantum state discrimination"
license = "MIT"
[tool.flwr.app]
publisher = "qsd-flower"
components.serverapp = "qsd_flower.federation.server_app:app"
components.clientapp = "qsd_flower.federation.client_app:app"
config.port = 0
config.token = ""
"""


class Control:
    def __init__(self, address: str, certificate: Path | None) -> None:
        self.address = address
        # A web proxy in the environment must not carry traffic that is meant for loopback.
        unproxied = os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",")
        os.environ["no_proxy"] = ",".join(filter(None, {*unproxied, "127.0.0.1", "localhost"}))
        try:
            self.client, self.requests = control_api(address, certificate)
        except (OSError, ValueError, httpx.InvalidURL) as error:
            raise InputError(
                f"cannot use {address} with certificate {certificate}: {error}"
            ) from None

    def wait_until_up(self, seconds: float, is_starting: Callable[[], bool] = lambda: True) -> None:
        deadline = time.monotonic() + seconds
        while True:
            try:
                self.client.ListNodes(self.requests.ListNodesRequest())
                return
            except httpx.HTTPError as error:
                hopeless = "SSL" in str(error) or not isinstance(error, httpx.TransportError)
                if hopeless or time.monotonic() > deadline or not is_starting():
                    reason = str(error).partition("\n")[0]
                    raise FederationError(f"no Control API at {self.address}: {reason}") from None
                time.sleep(0.1)

    def register(self, public_key: Path) -> None:
        """Admit the holder of this key, under the file's name."""
        try:
            key = serialization.load_ssh_public_key(public_key.read_bytes())
            pem = key.public_bytes(
                serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
            )
            request = self.requests.RegisterNodeRequest(public_key=pem, name=public_key.stem)
            self.client.RegisterNode(request)
        except (ValueError, httpx.HTTPStatusError):
            raise InputError(f"{public_key}: not a unique ECDSA key in OpenSSH's format") from None

    def submit(
        self,
        order: Order,
        emit: Emit,
        *,
        simulated_nodes: int | None = None,
        run_file: Path | None = None,
    ) -> None:
        """`run_file` keeps the run's id, so that a second attempt can stop the first."""
        self.wait_until_up(min(order.patience.wait, START_SECONDS))
        if run_file and run_file.exists():
            self._stop(int(run_file.read_text()))
        run_id, finished, line = 0, False, Line()
        try:
            request = start_run_request(PYPROJECT, line.run_config, simulated_nodes)
            run_id = self.client.StartRun(request).run_id
            if run_file:
                write_text(run_file, str(run_id))
            for event in line.events(order, lambda: self._status(run_id).status != "finished"):
                emit(event)
                if finished := not isinstance(event, Scores | Notice):
                    return
            details = self._status(run_id).details or "its process ended"
            raise FederationError(
                f"the server's run failed: {details}"
                + ("" if line.was_called else "; work is submitted from the server's machine")
            )
        except httpx.HTTPError as error:
            raise FederationError(f"lost the server at {self.address}: {error}") from None
        finally:
            line.close()
            if run_id and not finished:
                self._stop(run_id)

    def _status(self, run_id: int) -> Any:
        return (
            self.client.ListRuns(self.requests.ListRunsRequest(run_id=run_id))
            .run_dict[run_id]
            .status
        )

    def _stop(self, run_id: int) -> None:
        with suppress(httpx.HTTPError):
            self.client.StopRun(self.requests.StopRunRequest(run_id=run_id))
