"""What passes between the person who starts a run and the ServerApp: an order, then events."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from qsd_flower.components import Positive, Settings
from qsd_flower.inference.aim import Aim
from qsd_flower.inference.assessment import PlainPriors
from qsd_flower.inference.lab_table import LabAssessment
from qsd_flower.inference.release import PrivateFit
from qsd_flower.inference.sums import Sum
from qsd_flower.learning.protocol import Protocol
from qsd_flower.privacy.settings import Privacy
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
    """Add up the labs' recorded counts. `names` are for messages, and `terms` make it private.

    With `sends_back`, each lab gets the sums and the `priors`, for its row of the table of labs.
    """

    names: list[str]
    seed: int
    patience: Patience
    priors: PlainPriors = None
    privacy: Privacy = msgspec.field(default_factory=Privacy)
    terms: PrivateFit | None = None
    sends_back: bool = True
    aim: Aim = msgspec.field(default_factory=Aim)

    @property
    def clients(self) -> int:
        return len(self.names)


class Notice(msgspec.Struct, tag_field="kind"):
    text: str


class Failure(msgspec.Struct, tag_field="kind"):
    text: str
    is_input: bool


class Collected(msgspec.Struct, tag_field="kind"):
    """`labs` has the rows that labs chose to share, and `terms` are those that they worked to."""

    sums: list[Sum]
    labs: list[LabAssessment]
    terms: PrivateFit | None = None


Order = Train | Collect
Event = Scores | Notice | Failure | Trained | Collected
Emit = Callable[[Event], None]
