"""The one Flower strategy: FedAvg whose average is the method's."""

from collections.abc import Callable, Iterable

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.errors import FederationError, one_line
from qsd_flower.federation.order import Patience
from qsd_flower.federation.records import from_record, to_record
from qsd_flower.federation.roster import Roster, lab_names
from qsd_flower.federation.schedule import enough
from qsd_flower.learning.methods.method import Learned, Method, Reply, Task

LARGEST_VALUE = 1e12  # anything larger is a fault, and could overflow a sum


class MeasurementFedAvg(FedAvg):
    """Asks labs by name, drops replies that are unfit, and aggregates the rest in lab order.

    `schedule(round)` gives the labs to ask, and the most samples that each may have used.
    `round`, `state` and `shots` are all that a checkpoint needs.
    """

    def __init__(
        self,
        method: Method,
        task: Task,
        *,
        priors: Array | None,
        seed: int,
        schedule: Callable[[int], dict[int, int]],
        roster: Roster,
        patience: Patience,
    ) -> None:
        super().__init__()
        self.method, self.task, self.priors = method, task, priors
        self.schedule, self.roster, self.patience = schedule, roster, patience
        self.round = 0
        self.state = method.start(task, keyed_rng(seed, "server"))
        self.shots = np.zeros(task.repeats, np.uint64)
        self.asked: dict[int, int] = {}
        self.replies: list[Reply] = []

    def run(self, on_round: Callable[[Learned], MetricRecord | None]) -> None:
        """Do the rounds that are left."""

        def evaluate(server_round: int, arrays: ArrayRecord) -> MetricRecord | None:
            if not server_round:
                return None
            return on_round(Learned(**from_record(arrays)))

        self.start(
            self.roster.grid,
            ArrayRecord(),
            num_rounds=self.task.rounds - self.round,
            timeout=self.patience.round_timeout,
            evaluate_fn=evaluate,
        )

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self.round += 1  # Flower's own count starts again after a resume
        self.asked, self.replies = self.schedule(self.round), []
        needed = enough(self.patience.quorum, len(self.asked))
        config = ConfigRecord({"job": self.roster.job, "server-round": self.round})
        messages = []
        for client in self.roster.gather(self.asked, needed, hope_for_all=False):
            arrays = to_record(self.method.instruct(self.task, self.state, client))
            messages.append(
                Message(
                    RecordDict({"arrays": arrays, "config": config}),
                    self.roster.node_of[client],
                    MessageType.TRAIN,
                    group_id=str(self.round),
                    ttl=self.patience.round_timeout,
                )
            )
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        accepted = self._accept(replies)
        if missing := self.asked.keys() - accepted.keys():
            text = f"round {self.round}: no usable reply from {lab_names(missing)}"
            if len(accepted) < enough(self.patience.quorum, len(self.asked)):
                raise FederationError(f"{text}, so the quorum is not met")
            self._warn(text)
        self.replies = [accepted[client] for client in sorted(accepted) if accepted[client].samples]
        for reply in self.replies:
            self.shots += reply.arrays.pop()
        if self.replies:
            self.state = self.method.aggregate(self.task, self.state, self.replies, self.priors)
        learned = vars(self.method.learned(self.task, self.state))
        arrays = {key: value for key, value in learned.items() if value is not None}
        return to_record(arrays), MetricRecord({"labs": len(self.replies)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """None: a lab's samples are too few to spend on scoring."""
        return []

    def _accept(self, replies: Iterable[Message]) -> dict[int, Reply]:
        client_of = {node: client for client, node in self.roster.node_of.items()}
        accepted: dict[int, Reply] = {}
        for message in replies:
            client = client_of.get(message.metadata.src_node_id)
            try:
                if message.has_error():
                    raise FederationError((message.error.reason or "an error")[-300:])
                if client not in self.asked or message.metadata.group_id != str(self.round):
                    raise FederationError("it was not asked for")
                if client in accepted:
                    raise FederationError("it is a duplicate")
                accepted[client] = self._read(client, message.content)
            except Exception as error:  # whatever a lab sends, the round goes on
                sender = "" if client is None else f" from lab-{client}"
                self._warn(f"round {self.round}: dropped a reply{sender}: {one_line(error)}")
        return accepted

    def _read(self, client: int, content: RecordDict) -> Reply:
        samples = content.metric_records["metrics"]["num-examples"]
        if not isinstance(samples, int) or not 0 <= samples <= self.asked[client]:
            raise FederationError(f"it claims {samples!s:.20} samples of {self.asked[client]}")
        arrays = list(from_record(content.array_records["arrays"]).values())
        expected = [*self.method.reply_format(self.task), ((self.task.repeats,), np.uint64)]
        if samples and [(array.shape, array.dtype) for array in arrays] != expected:
            raise FederationError("its arrays have the wrong shape or type")
        if not all(np.abs(array).max() < LARGEST_VALUE for array in arrays):
            raise FederationError("it holds NaN or a huge value")
        return Reply(client, arrays, samples)

    def _warn(self, text: str) -> None:
        self.roster.emit({"kind": "warning", "text": text})
