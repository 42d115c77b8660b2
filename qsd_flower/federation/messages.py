"""What the server and a node tell each other, beside the method's arrays."""

from typing import Literal

from qsd_flower.components import Settings
from qsd_flower.inference.plan import Outline
from qsd_flower.simulation.world import Population, Preparation, World

ARRAYS, CONFIG, METRICS, SAMPLES = "arrays", "config", "metrics", "num-examples"  # FedAvg's keys
COUNTS = "counts"  # the action of the messages of a fit
Needs = Literal["nothing", "population", "states"]


class Introduction(Settings):
    """A node's answer to the greeting. Only a node in the server's process hosts several `labs`.

    A simulated lab `needs` states. A real one needs nothing, unless it lets the seed draw its
    labels. For a fit, a lab gives the `outline` of its counts.
    """

    labs: list[int]
    needs: Needs = "nothing"
    has_own_data: bool = False
    has_own_states: bool = False
    takes_faults: bool = False
    is_exact: bool = False
    outline: Outline | None = None


class Briefing(Settings):
    """The part of the world that a lab needs."""

    population: Population | None = None
    preparation: Preparation | None = None


def briefing_for(needs: Needs, world: World) -> Briefing:
    return Briefing(
        None if needs == "nothing" else world.population,
        world.preparation if needs == "states" else None,
    )
