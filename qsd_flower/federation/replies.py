"""What a node sends back, and the checks on it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from flwr.app import Message

from qsd_flower.arrays import Array
from qsd_flower.errors import FederationError, one_line
from qsd_flower.federation.messages import ARRAYS, CONFIG, MEMORY, METRICS, SAMPLES
from qsd_flower.federation.order import Emit, Notice
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import from_record
from qsd_flower.learning.methods.method import Arrays, Format, Replies
from qsd_flower.learning.protocol import Protocol

T = TypeVar("T")
SHOTS = "shots used"  # among a round's summands, beside the method's own
LARGEST_VALUE = 1e12  # anything larger is a fault, and could overflow a sum


class Inbox:
    """For one `place`, such as a round: `needed` of the `wanted` labs must give a usable reply."""

    def __init__(self, place: str, wanted: Collection[int], needed: int, emit: Emit) -> None:
        self.place, self.wanted, self.needed, self.emit = place, wanted, needed, emit
        self._drops: list[tuple[list[int], str]] = []

    def read(
        self,
        messages: Iterable[Message],
        asked: Mapping[int, list[int]],
        group_id: str,
        read: Callable[[Message, list[int]], T],
    ) -> dict[int, T]:
        """The usable replies, by node. `asked` has each node's labs."""
        accepted: dict[int, T] = {}
        for message in messages:
            node = message.metadata.src_node_id
            try:
                raise_its_error(message)
                if node not in asked or message.metadata.group_id != group_id:
                    raise FederationError("it was not asked for")
                if node in accepted:
                    raise FederationError("it is a duplicate")
                accepted[node] = read(message, asked[node])
            except Exception as error:  # whatever a lab sends, the others count
                self.drop(asked.get(node, []), one_line(error))
        return accepted

    def drop(self, labs: list[int], why: str) -> None:
        self._drops.append((labs, why))

    @property
    def why(self) -> str:
        return f": {self._drops[0][1]}" if self._drops else ""

    def require(self, answered: Collection[int]) -> None:
        if len(answered) < self.needed:
            raise FederationError(
                f"{self.place}: {self._missing(answered)}, so the quorum is not met{self.why}"
            )

    def close(self, answered: Collection[int]) -> None:
        """Tell of all that went wrong, if the quorum is met."""
        self.require(answered)
        for labs, why in self._drops:
            sender = f" from {lab_names(labs)}" if labs else ""
            self.emit(Notice(f"{self.place}: dropped a reply{sender}: {why}"))
        if len(answered) < len(self.wanted):
            self.emit(Notice(f"{self.place}: {self._missing(answered)}"))

    def _missing(self, answered: Collection[int]) -> str:
        return f"no usable reply from {lab_names({*self.wanted} - {*answered})}"


class RoundReply(NamedTuple):
    """A node's: each of its `labs` used `steps` samples, and `shots` (repeats,) is their total."""

    labs: list[int]
    steps: int
    arrays: Arrays
    shots: Array | int
    memory: bytes | None = None


def read_round(message: Message, protocol: Protocol, labs: list[int], steps: int) -> RoundReply:
    """Of a node whose `labs` each have `steps` samples at most."""
    samples, most = message.content.metric_records[METRICS][SAMPLES], steps * len(labs)
    if not isinstance(samples, int) or not 0 <= samples <= most:
        raise FederationError(f"it claims {samples!s:.20} samples of {most}")
    if not samples:
        return RoundReply(labs, 0, {}, 0)
    formats = protocol.reply_format.items()
    arrays = checked_arrays(
        message, {name: ((len(labs), *shape), dtype) for name, (shape, dtype) in formats}
    )
    report: Any = message.content[CONFIG]
    shots = np.frombuffer(report["shots"], "<u8").reshape(protocol.repeats)
    check_values(shots)
    return RoundReply(labs, samples // len(labs), arrays, shots, report.get(MEMORY))


def raise_its_error(message: Message) -> None:
    if message.has_error():
        raise FederationError((message.error.reason or "an error")[-300:])


def checked_arrays(message: Message, expected: Format) -> Arrays:
    """The reply's arrays, with the `expected` names, shapes and dtypes."""
    arrays = from_record(message.content.array_records[ARRAYS])
    if arrays.keys() != expected.keys():
        raise FederationError(f"its arrays must be {list(expected)}, got {list(arrays)!s:.200}")
    for name, (shape, dtype) in expected.items():
        array = arrays[name]
        if array.shape != tuple(shape):
            raise FederationError(f"{name!r} must have shape {tuple(shape)}, got {array.shape}")
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise FederationError(f"{name!r} must be {np.dtype(dtype)}, got {array.dtype}")
        check_values(array)
        arrays[name] = array.astype(dtype, copy=False)
    return arrays


def check_values(array: np.ndarray) -> None:
    if not np.abs(array).max(initial=0) < LARGEST_VALUE:
        raise FederationError("it holds NaN or a huge value")


def join(replies: list[RoundReply]) -> Replies:
    """Those of all nodes, in the order of the labs."""
    labs = np.concatenate([reply.labs for reply in replies])
    steps = np.repeat([reply.steps for reply in replies], [len(reply.labs) for reply in replies])
    arrays = replies[0].arrays
    if len(replies) > 1:
        arrays = {name: np.concatenate([one.arrays[name] for one in replies]) for name in arrays}
    order = slice(None) if (labs[1:] > labs[:-1]).all() else labs.argsort()
    return Replies(labs[order], steps[order], {name: arrays[name][order] for name in arrays})
