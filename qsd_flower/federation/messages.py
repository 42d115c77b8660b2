"""What the server and a node tell each other, beside the method's arrays."""

from typing import Any, Literal

from flwr.app import ConfigRecord, Message, RecordDict
from msgspec import field

from qsd_flower import __version__
from qsd_flower.components import Settings
from qsd_flower.inference.plan import Outline
from qsd_flower.inference.release import SampleShots
from qsd_flower.privacy.member import Terms
from qsd_flower.privacy.primitives import digest
from qsd_flower.simulation.world import Population, Preparation, World

ARRAYS, CONFIG, METRICS, SAMPLES = "arrays", "config", "metrics", "num-examples"  # FedAvg's keys
COUNTS = "counts"  # the action of the messages of a fit
MEMORY = "memory"  # the key of what a lab keeps from round to round
MASKS = "masks"  # the action, and the key, of all that belongs to secure aggregation
Needs = Literal["nothing", "population", "states"]


class Introduction(Settings):
    """A node's answer to the greeting. Only a node in the server's process hosts several `labs`.

    A simulated lab `needs` states. A real one needs nothing, unless it lets the seed draw its
    labels. For a fit, a lab gives the `outline` of its counts. It has `samples` at most.

    A lab that `is_hosted` by the caller needs no masks; any other joins sums on its `terms`.
    Unless it `keeps_memory` to itself, the server holds that, and so can score and resume it.
    """

    labs: list[int]
    needs: Needs = "nothing"
    has_own_data: bool = False
    has_own_states: bool = False
    takes_faults: bool = False
    is_exact: bool = False
    outline: Outline | None = None
    sample_shots: SampleShots = 1
    samples: int | None = None
    is_hosted: bool = False
    keeps_memory: bool = False
    terms: Terms = field(default_factory=Terms)

    @property
    def is_simulated(self) -> bool:
        return self.is_exact and not self.has_own_data


class Briefing(Settings):
    """The part of the world that a lab needs."""

    population: Population | None = None
    preparation: Preparation | None = None


def briefing_for(needs: Needs, world: World) -> Briefing:
    return Briefing(
        None if needs == "nothing" else world.population,
        world.preparation if needs == "states" else None,
    )


def introduction_for(greeting: Message, properties: dict[str, Any]) -> Message:
    record = ConfigRecord({"version": __version__, **properties})
    return Message(RecordDict({CONFIG: record}), reply_to=greeting)


def topic_of(request: Message) -> bytes:
    """A digest of all that must be alike in the requests behind one sum."""
    told = {
        k: v for k, v in request.content[CONFIG].items() if k not in (MASKS, MEMORY, "briefing")
    }
    arrays = {name: one.data for name, one in request.content.array_records.get(ARRAYS, {}).items()}
    return digest(request.metadata.message_type, told, arrays)
