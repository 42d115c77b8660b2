"""CPU time of a securely aggregated round, of the server and all labs, on an in-process grid."""

import copy
import logging
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.federation.client_app import build_client_app
from qsd_flower.federation.grids import InProcessGrid
from qsd_flower.federation.messages import ARRAYS, MASKS
from qsd_flower.federation.order import Event, Patience
from qsd_flower.federation.server_app import serve
from qsd_flower.privacy.masks import least_threshold
from qsd_flower.simulation.evaluator import Scores

LABS = 10


class CopyingGrid(InProcessGrid):
    """Each node gets its own copy, as over a wire: SecAgg+ consumes the message that it reads."""

    def push_messages(self, messages: Iterable) -> Iterable[str]:
        return super().push_messages(map(copy.deepcopy, messages))


def own_round(*words: str) -> tuple[float, int]:
    """Seconds, with the labs' training and the server's scoring; and the masked vector's length."""
    ends, lengths = [], set()

    class Grid(CopyingGrid):
        def pull_messages(self, message_ids: Iterable[str]) -> list:
            replies = list(super().pull_messages(message_ids))
            if record := replies[0].content.array_records.get(ARRAYS):
                lengths.update(record[MASKS].shape)
            return replies

    def note(event: Event) -> None:
        if isinstance(event, Scores):
            ends.append(time.process_time())

    job = resolve(gather(["device=numpy", f"clients={LABS}", *words], {})).job
    grid = Grid(build_client_app(), [{"partition-id": lab} for lab in range(LABS)])
    with tempfile.TemporaryDirectory() as folder:
        serve(job.order(Patience(), Path(folder)), grid, note)
    return float(np.diff(ends).mean()), lengths.pop()


def secaggplus_round(length: int, rounds: int = 4) -> float:
    """Seconds. Every client holds a share of every other's secrets, and trains nothing."""
    from flwr.app import Context, RecordDict
    from flwr.client import NumPyClient
    from flwr.client.mod import secaggplus_mod
    from flwr.clientapp import ClientApp
    from flwr.common import ndarrays_to_parameters
    from flwr.server import LegacyContext, ServerConfig
    from flwr.server.strategy import FedAvg
    from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow

    vectors, ends = np.random.default_rng().uniform(-1, 1, (LABS, length)), []

    class Client(NumPyClient):
        def __init__(self, context: Context) -> None:
            self.vector = vectors[context.node_config["partition-id"]]

        def fit(self, parameters: list, config: dict) -> tuple[list, int, dict]:
            return [self.vector], 1000, {}

    def note(round_: int, arrays: list, _config: dict) -> None:
        if round_:
            ends.append(time.process_time())
            if not np.allclose(arrays[0], vectors.mean(axis=0), atol=1e-4):
                raise RuntimeError("SecAgg+ did not give the mean")

    def client_fn(context: Context) -> object:
        return Client(context).to_client()

    app = ClientApp(client_fn, mods=[secaggplus_mod])
    grid = CopyingGrid(app, [{"partition-id": lab} for lab in range(LABS)])
    start = ndarrays_to_parameters([np.zeros(length)])
    strategy = FedAvg(fraction_evaluate=0, initial_parameters=start, evaluate_fn=note)
    context = Context(grid.run.run_id, 0, {}, RecordDict(), {})
    workflow = DefaultWorkflow(SecAggPlusWorkflow(LABS, least_threshold(LABS, 0)))
    logging.getLogger("flwr").setLevel(logging.ERROR)
    workflow(grid, LegacyContext(context, ServerConfig(rounds), strategy))
    return float(np.diff(ends).mean())
