"""The one Flower strategy: FedAvg whose average is the method's."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.errors import FederationError, QsdError, one_line
from qsd_flower.federation.messages import ARRAYS, CONFIG, METRICS, SAMPLES, briefing_for
from qsd_flower.federation.notices import REAL_SHOTS_BEGIN
from qsd_flower.federation.order import Notice, Train
from qsd_flower.federation.replies import check_values, checked_arrays, raise_its_error
from qsd_flower.federation.roster import Roster, lab_names
from qsd_flower.federation.schedule import Schedule, enough
from qsd_flower.federation.wire import from_record, pack, to_record
from qsd_flower.learning.methods.method import Arrays, Replies
from qsd_flower.privacy.fixed_point import exact_total


class _Reply(NamedTuple):
    """A node's: each of its `labs` used `steps` samples, and `shots` (repeats,) is their total."""

    labs: list[int]
    steps: int
    arrays: Arrays
    shots: Array | int


class MeasurementFedAvg(FedAvg):
    """Asks labs by name, drops replies that are unfit, and aggregates the rest in lab order.

    Flower's global arrays are the method's instructions, so Flower's wrappers act on what the labs
    get. `round`, `state` and `shots` are all that a checkpoint needs.
    """

    def __init__(self, order: Train, roster: Roster) -> None:
        super().__init__(weighted_by_key=SAMPLES, arrayrecord_key=ARRAYS, configrecord_key=CONFIG)
        self.fraction_evaluate = 0.0  # a lab's samples are too few to spend on scoring
        protocol, population = order.protocol, order.world.population
        self.protocol = protocol
        self.method, self.task = protocol.learner, protocol.task
        self.priors = np.array(population.priors) if order.declares_priors else None
        self.schedule = Schedule(protocol, order.participation, population.seed)
        self.roster, self.patience = roster, order.patience
        self.briefing = cache(lambda needs: pack(briefing_for(needs, order.world)))
        self.round = 0
        self.state = self.method.start(self.task, keyed_rng(population.seed, "server"))
        self.shots: Array = np.zeros(self.task.repeats, np.uint64)
        self.took_part = np.zeros(0, int)
        self._wanted: list[int] = []
        self._asked: dict[int, list[int]] = {}  # by node
        self._each_own = False
        self._must_announce = not roster.is_in_process

    def instructions(self) -> ArrayRecord:
        """The global arrays for the next round."""
        arrays = self.method.instruct(self.task, self.state)
        name, lengths = type(self.method).__name__, {(1,), (self.task.clients,)}
        if not isinstance(arrays, dict):
            raise QsdError(f"{name}.instruct must return a dict of arrays")
        for key in (key for key, array in arrays.items() if np.shape(array)[:1] not in lengths):
            raise QsdError(
                f"{name}.instruct: {key!r} must have shape (1, ...) or ({self.task.clients}, ...), "
                f"got {np.shape(arrays[key])}"
            )
        self._each_own = any(len(array) > 1 for array in arrays.values())
        return to_record(arrays)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self.round += 1  # Flower's own count starts again after a resume
        self._wanted = self.schedule.labs(self.round)
        needed = enough(self.patience.quorum, len(self._wanted))
        self._asked = self.roster.gather(self._wanted, needed, hope_for_all=False)
        whole = from_record(arrays) if self._each_own else {}
        messages = []
        for node, labs in self._asked.items():
            introduction = self.roster.introductions[node]
            if self._must_announce and not introduction.is_exact:
                self._must_announce = False
                self.roster.emit(REAL_SHOTS_BEGIN)
            told: dict[str, Any] = {**config, **self.roster.greeting, "server-round": self.round}
            told["shares"] = self.protocol.privacy.shares(len(self._wanted))
            if introduction.needs != "nothing":
                told["briefing"] = self.briefing(introduction.needs)
            if len(labs) < len(introduction.labs):
                told["labs"] = labs
            own = {name: array[labs] if len(array) > 1 else array for name, array in whole.items()}
            content = RecordDict(
                {ARRAYS: to_record(own) if own else arrays, CONFIG: ConfigRecord(told)}
            )
            messages.append(Message(content, node, MessageType.TRAIN, group_id=str(self.round)))
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        used = [reply for reply in self._accept(replies) if reply.steps]
        self.took_part = np.zeros(0, int)
        if used:
            joined = self._added(_join(used))
            self.took_part = joined.labs
            self.shots = self.shots + sum(reply.shots for reply in used)
            self.state = self.method.aggregate(self.task, self.state, joined, self.priors)
        return self.instructions(), None

    def _added(self, replies: Replies) -> Replies:
        if not self.method.adds(self.task):
            return replies
        summands = self.method.summands(self.task, replies.arrays, replies.samples)
        totals = {name: exact_total(array) for name, array in summands.items()}
        noise = self.protocol.noise(self.protocol.privacy.shares(len(self._wanted)))
        variance = noise.variance * len(replies.labs) if noise else 0.0
        return Replies(replies.labs, replies.samples, {}, totals, variance)

    def _accept(self, messages: Iterable[Message]) -> list[_Reply]:
        accepted: dict[int, _Reply] = {}
        drops = []
        for message in messages:
            node = message.metadata.src_node_id
            try:
                raise_its_error(message)
                if node not in self._asked or message.metadata.group_id != str(self.round):
                    raise FederationError("it was not asked for")
                if node in accepted:
                    raise FederationError("it is a duplicate")
                accepted[node] = self._read(message, self._asked[node])
            except Exception as error:  # whatever a lab sends, the round goes on
                sender = f" from {lab_names(self._asked[node])}" if node in self._asked else ""
                drops.append((sender, one_line(error)))
        notices = [f"dropped a reply{sender}: {why}" for sender, why in drops]
        answered = [lab for reply in accepted.values() for lab in reply.labs]
        if len(answered) < len(self._wanted):
            notices.append(f"no usable reply from {lab_names({*self._wanted} - {*answered})}")
            if len(answered) < enough(self.patience.quorum, len(self._wanted)):
                why = f": {drops[0][1]}" if drops else ""
                raise FederationError(
                    f"round {self.round}: {notices[-1]}, so the quorum is not met{why}"
                )
        for text in notices:
            self.roster.emit(Notice(f"round {self.round}: {text}"))
        return sorted(accepted.values(), key=lambda reply: reply.labs[0])

    def _read(self, message: Message, labs: list[int]) -> _Reply:
        samples = message.content.metric_records[METRICS][self.weighted_by_key]
        most = int(self.schedule.steps(self.round, labs[0])) * len(labs)
        if not isinstance(samples, int) or not 0 <= samples <= most:
            raise FederationError(f"it claims {samples!s:.20} samples of {most}")
        if not samples:
            return _Reply(labs, 0, {}, 0)
        formats = self.method.reply_format(self.task).items()
        if self.task.is_private:
            formats = {name: (shape, np.int64) for name, (shape, _) in formats}.items()
        arrays = checked_arrays(
            message, {name: ((len(labs), *shape), dtype) for name, (shape, dtype) in formats}
        )
        report: Any = message.content[CONFIG]
        shots = np.frombuffer(report["shots"], "<u8").reshape(self.task.repeats)
        check_values(shots)
        return _Reply(labs, samples // len(labs), arrays, shots)


def _join(replies: list[_Reply]) -> Replies:
    labs = np.concatenate([reply.labs for reply in replies])
    steps = np.repeat([reply.steps for reply in replies], [len(reply.labs) for reply in replies])
    arrays = replies[0].arrays
    if len(replies) > 1:
        arrays = {name: np.concatenate([one.arrays[name] for one in replies]) for name in arrays}
    order = slice(None) if (labs[1:] > labs[:-1]).all() else labs.argsort()
    return Replies(labs[order], steps[order], {name: arrays[name][order] for name in arrays})
