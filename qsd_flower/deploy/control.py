"""The operator's use of a SuperLink: register labs, submit an order and follow its events."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from cryptography.hazmat.primitives import serialization

from qsd_flower import __version__
from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.flower_internals import control_api, start_run_request
from qsd_flower.federation.order import Emit, Order, parse_event
from qsd_flower.federation.runtimes.runtime import run_config
from qsd_flower.files import write_text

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
config.order = ""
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
        run_id, finished = 0, False
        try:
            request = start_run_request(PYPROJECT, run_config(order), simulated_nodes)
            run_id = self.client.StartRun(request).run_id
            if run_file:
                write_text(run_file, str(run_id))
            for line in self._log_lines(run_id):
                if event := parse_event(line):
                    emit(event)
                    finished |= event["kind"] in ("result", "error")
            if not finished:
                raise FederationError(f"the server's run failed: {self._status(run_id).details}")
        except httpx.HTTPError as error:
            if not finished:
                raise FederationError(f"lost the server at {self.address}: {error}") from None
        finally:
            if run_id and not finished:
                self._stop(run_id)

    def _log_lines(self, run_id: int) -> Iterator[str]:
        """Flower's stream can end on a quiet spell, or just short of a run's last lines."""
        after, partial, finished = 0.0, "", False
        while not finished:
            finished = self._status(run_id).status == "finished"
            request = self.requests.StreamLogsRequest(run_id=run_id, after_timestamp=after)
            with suppress(httpx.ReadTimeout):
                for response in self.client.StreamLogs(request):
                    after = response.latest_timestamp
                    *lines, partial = (partial + response.log_output).split("\n")
                    yield from lines

    def _status(self, run_id: int) -> Any:
        return (
            self.client.ListRuns(self.requests.ListRunsRequest(run_id=run_id))
            .run_dict[run_id]
            .status
        )

    def _stop(self, run_id: int) -> None:
        with suppress(httpx.HTTPError):
            self.client.StopRun(self.requests.StopRunRequest(run_id=run_id))
