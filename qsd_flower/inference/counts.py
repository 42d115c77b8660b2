"""A lab's measured counts."""

from dataclasses import dataclass

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.plan import Outline, Plan, outline_of, over_labels
from qsd_flower.inference.sums import ACCIDENTALS
from qsd_flower.quantum.designs import Design


@dataclass(frozen=True, eq=False)
class Counts:
    """`table` (labels, rows) has the rows of `design`, and `labels` are sorted.

    The counts are integers, unless averaging has made some fractional.
    `readout` has the lab's confusion matrices from qubit 0, which are already in the effects.
    """

    labels: tuple[str, ...]
    design: Design
    table: Array
    readout: tuple[Array, ...] | None = None

    def outline(self) -> Outline:
        return outline_of(self)

    def statistics(self, plan: Plan) -> dict[str, Array]:
        """What the lab adds to its group's sum: (the plan's labels, rows)."""
        if plan.dimension != self.design.dimension or not set(self.labels) <= set(plan.labels):
            raise InputError("the fit's labels or dimension are not those of this lab's counts")
        own = {"counts": self.table}
        if self.design.background is not None:
            own[ACCIDENTALS] = self.design.background
        return {name: over_labels(values, self.labels, plan.labels) for name, values in own.items()}
