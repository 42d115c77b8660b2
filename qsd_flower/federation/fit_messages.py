"""What the server asks of a lab in a fit, after the lab has outlined its counts."""

from typing import Any

import msgspec
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from qsd_flower.components import Count
from qsd_flower.federation.messages import CONFIG, COUNTS
from qsd_flower.federation.wire import pack
from qsd_flower.inference.aim import Aim
from qsd_flower.inference.assessment import PlainPriors
from qsd_flower.inference.plan import Labels
from qsd_flower.inference.release import PrivateFit
from qsd_flower.inference.sums import Sum

REQUEST, TERMS = "request", "terms"
ROW = "row"  # the action, and the key, of a lab's row in the table of labs


class AddCounts(msgspec.Struct, frozen=True):
    """For a sum over `labs` labs, of which some may have `accidentals`."""

    labels: Labels
    labs: Count
    accidentals: bool
    terms: PrivateFit | None


class Review(msgspec.Struct, frozen=True):
    """The lab's counts are among those of `sums[group]`, unless the sums are withheld."""

    sums: list[Sum] = []
    group: int = 0
    priors: PlainPriors = None
    seed: int = 0
    aim: Aim = msgspec.field(default_factory=Aim)
    labels: tuple[str, ...] = ()


def request(asked: AddCounts | Review, node: int, run: bytes) -> Message:
    action = COUNTS if isinstance(asked, AddCounts) else ROW
    config: dict[str, Any] = {"run": run, REQUEST: pack(asked)}
    content = RecordDict({CONFIG: ConfigRecord(config)})
    return Message(content, node, f"{MessageType.TRAIN}.{action}", group_id=action)
