"""A lab's measured counts."""

from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.plan import Outline, Plan, outline_of, over_labels, statistics_of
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
        """What the lab discloses before its counts."""
        return outline_of(self)

    def statistics(self, plan: Plan, rng: np.random.Generator) -> dict[str, Array]:
        """The lab's reply: its counts, split at random into folds.

        A count's fraction goes to one fold as a lighter shot, so none is rounded up or away.
        """
        whole = self.table.astype(np.int64)
        reply = statistics_of(replace(self, table=whole), plan, rng)
        if (fractions := over_labels(self.table - whole, self.labels, plan.labels)).any():
            folds = np.arange(len(reply["counts"]))[:, None, None]
            chosen = rng.integers(len(folds), size=fractions.shape)
            reply["counts"] = reply["counts"] + fractions * (chosen == folds)
        return reply
