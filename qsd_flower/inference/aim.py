"""What a fit is for, as it travels to the server and the labs."""

import msgspec
import numpy as np

from qsd_flower.components import Spec, build
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective


class Aim(msgspec.Struct, frozen=True):
    """The labels in `order` come first, and the others are sorted."""

    objective: Spec = msgspec.field(default_factory=MIN_ERROR.to_spec)
    order: tuple[str, ...] = ()

    def built(self) -> Objective:
        return build(self.objective, Objective, "objective")


def refuse_certainty(objective: Objective) -> None:
    """No counts can show that a chance is 0."""
    if (limit := objective.limit_for(np.full(2, 0.5))) and limit.most == 0:
        offer = "" if hasattr(objective, "limit") else "objective=error_limit "
        raise InputError(
            f"objective={objective.name}: estimated states are never exactly singular, so a "
            f"measurement with no {limit.title.lower()} on them is empty or false; allow a "
            f"little, as in {offer}objective.limit=0.01"
        )
