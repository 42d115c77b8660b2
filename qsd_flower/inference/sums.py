"""All that a fit's common result needs: one sum for each group of labs whose rows add."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.inference.holdout import split
from qsd_flower.inference.plan import Outline, Plan
from qsd_flower.inference.pooling import Pool, pool_labs

ACCIDENTALS = "accidentals"


class Sum(msgspec.Struct, frozen=True, eq=False):
    """The counts of `size` labs, in `folds` (folds, labels, rows). `name` is the first lab's.

    `noise` is the variance that privacy added to each entry, and to each of the accidentals.
    """

    name: str
    size: int
    outline: Outline
    folds: np.ndarray
    noise: float = 0.0

    @property
    def title(self) -> str:
        return self.name if self.size == 1 else f"the sum of {self.name} and the labs like it"


class Group(msgspec.Struct, frozen=True, eq=False):
    """`outline` is that of the `labs` together, over the plan's labels."""

    name: str
    labs: list[int]
    outline: Outline

    @property
    def has_accidentals(self) -> bool:
        return self.outline.apparatus.background is not None

    def layout(self, folds: int | None = None) -> dict[str, tuple[int, ...]]:
        """The shape of each array that a lab adds to the sum."""
        shape = len(self.outline.labels), self.outline.apparatus.rows
        counts = {"counts": (folds, *shape) if folds else shape}
        return counts | ({ACCIDENTALS: shape} if self.has_accidentals else {})

    def exact_sum(self, totals: Mapping[str, Array], seed: int) -> Sum:
        """Only the sum is split. Folds that labs drew from a known seed would betray each table."""
        folds = split(totals["counts"], keyed_rng(seed, "folds", self.labs[0]))
        return self.noisy_sum({**totals, "counts": folds}, 0.0)

    def noisy_sum(self, totals: Mapping[str, Array], noise: float) -> Sum:
        """Of counts that are in folds already."""
        replace = msgspec.structs.replace
        apparatus = replace(self.outline.apparatus, background=totals.get(ACCIDENTALS))
        outline = replace(self.outline, apparatus=apparatus)
        return Sum(self.name, len(self.labs), outline, np.asarray(totals["counts"], float), noise)


def group_labs(plan: Plan, names: Sequence[str]) -> list[Group]:
    pool, members = pool_labs(plan, names), dict[int, list[int]]()
    for lab, rows in enumerate(pool.rows):
        members.setdefault(rows.start, []).append(lab)
    groups = []
    for labs in members.values():
        first, exposure, background = plan.labs[labs[0]], None, None
        if first.apparatus.exposure is not None and pool.design.exposure is not None:
            exposure = pool.design.exposure[:, pool.rows[labs[0]]]
        if any(plan.labs[lab].apparatus.background is not None for lab in labs):
            background = np.zeros((len(plan.labels), first.apparatus.rows))
        apparatus = msgspec.structs.replace(
            first.apparatus, exposure=exposure, background=background
        )
        readout = next(filter(None, (plan.labs[lab].readout for lab in labs)), None)
        outline = Outline(plan.labels, plan.dimension, apparatus, readout)
        groups.append(Group(names[labs[0]], labs, outline))
    return groups


def add(replies: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """What a masked sum gives, for labs in this process."""
    names = {name for reply in replies for name in reply}
    return {name: np.sum([own[name] for own in replies if name in own], axis=0) for name in names}


def plan_of(sums: Sequence[Sum]) -> Plan:
    """With each sum in the place of a lab."""
    first = sums[0].outline
    return Plan(first.labels, first.dimension, tuple(each.outline for each in sums))


def pool_of(sums: Sequence[Sum]) -> Pool:
    return pool_labs(plan_of(sums), [each.name for each in sums])
