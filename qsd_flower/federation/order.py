"""What passes between the person who starts a run and the ServerApp: an order, then events."""

from collections.abc import Callable
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from qsd_flower.components import Positive, Settings
from qsd_flower.inference.plan import Plan
from qsd_flower.learning.protocol import Protocol
from qsd_flower.simulation.evaluator import Scores, Trained
from qsd_flower.simulation.world import World

RUN_NAME = "id"  # a file in every checkpoint, even one with nothing to resume
Share = Annotated[float, Meta(gt=0, le=1)]


class Patience(Settings):
    """How many labs are enough, as a share, and how many seconds to wait for them."""

    start_quorum: Share = 1.0
    quorum: Share = 1.0
    wait: Positive = 120.0
    round_timeout: Positive = 600.0


class Train(Settings, tag=True):
    """`checkpoint` is a folder. A bare name is kept by the server, until the run ends."""

    protocol: Protocol
    world: World
    declares_priors: bool
    participation: Share
    patience: Patience
    checkpoint: str
    test_shots: int

    @property
    def clients(self) -> int:
        return self.protocol.clients


class Collect(Settings, tag=True):
    """Gather the statistics of the labs' recorded counts. `names` are for messages."""

    names: list[str]
    seed: int
    patience: Patience

    @property
    def clients(self) -> int:
        return len(self.names)


class Notice(msgspec.Struct, tag_field="kind"):
    text: str


class Failure(msgspec.Struct, tag_field="kind"):
    text: str
    is_input: bool


class Collected(msgspec.Struct, tag_field="kind"):
    plan: Plan
    statistics: list[dict[str, np.ndarray]]


Order = Train | Collect
Event = Scores | Notice | Failure | Trained | Collected
Emit = Callable[[Event], None]
