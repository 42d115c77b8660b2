"""The labs' designs as one. Labs with the same apparatus share rows, and their counts add."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.plan import Outline, Plan, over_labels
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.products import Families, Products

MAX_DESIGNS = 100


@dataclass(frozen=True, eq=False)
class Pool:
    """Lab l has the design `labs[l]`, over the plan's labels, and the `rows[l]` of `design`."""

    design: Design
    labs: list[Design]
    rows: list[slice]

    @property
    def is_uniform(self) -> bool:
        """Whether all labs with the same states have the same expected frequencies."""
        return self.design.background is None and self.labs[0].rows == self.design.rows

    def add(self, values: Sequence[Array], labs: Sequence[int] | None = None) -> Array:
        """The sum over `labs`, by default all, of each lab's (..., own rows): (..., rows)."""
        total = np.zeros((*values[0].shape[:-1], self.design.rows), values[0].dtype)
        for lab in range(len(values)) if labs is None else labs:
            total[..., self.rows[lab]] += values[lab]
        return total

    def design_of(self, labs: Sequence[int]) -> Design:
        """`design` with the accidentals of just these labs."""
        if self.design.background is None:
            return self.design
        background = np.zeros_like(self.design.background)
        for lab in labs:
            if (own := self.labs[lab].background) is not None:
                background[:, self.rows[lab]] += own
        return replace(self.design, background=background)


def pool_labs(plan: Plan, names: Sequence[str]) -> Pool:
    families: dict[bytes, Products] = {}
    labs = [_lab_design(outline, plan.labels, families) for outline in plan.labs]
    groups: list[Design] = []
    owners, group_of = list[str](), list[int]()
    for name, lab in zip(names, labs, strict=True):
        group = next((g for g, other in enumerate(groups) if _adds_to(lab, other)), len(groups))
        if group == len(groups):
            if group == MAX_DESIGNS:
                raise InputError(f"the labs may have at most {MAX_DESIGNS} different setups")
            groups.append(lab)
            owners.append(name)
        elif (held := groups[group].exposure) is not None and lab.exposure is not None:
            groups[group] = replace(groups[group], exposure=np.where(held > 0, held, lab.exposure))
        group_of.append(group)
    design = groups[0] if len(groups) == 1 else _joined(groups, owners, len(plan.labels))
    if any(lab.background is not None for lab in labs):
        design = replace(design, background=np.zeros((len(plan.labels), design.rows)))
    ends = np.cumsum([0, *(group.rows for group in groups)]).tolist()
    pool = Pool(design, labs, [slice(ends[group], ends[group + 1]) for group in group_of])
    return replace(pool, design=pool.design_of(range(len(labs))))


def _lab_design(outline: Outline, labels: Sequence[str], families: dict[bytes, Products]) -> Design:
    """Equal effects become one object, which `families` keeps."""
    design, digest = outline.apparatus.design(), hashlib.sha256()
    for factor in design.families[0].factors:
        digest.update(repr(factor.shape).encode())
        digest.update(factor.data)
    design = replace(design, effects=families.setdefault(digest.digest(), design.families[0]))
    if design.exposure is None:
        return design
    exposure, background = over_labels(1.0 * design.exposure, outline.labels, labels), None
    if design.background is not None and design.background.any():
        background = over_labels(design.background, outline.labels, labels) * (exposure > 0)
    return replace(design, exposure=exposure, background=background)


def _adds_to(lab: Design, group: Design) -> bool:
    if not (
        lab.effects is group.effects
        and np.array_equal(lab.order, group.order)
        and np.array_equal(lab.starts, group.starts)
    ):
        return False
    if lab.exposure is None or group.exposure is None:
        return lab.exposure is group.exposure
    shared = lab.exposure.any(axis=1) & group.exposure.any(axis=1)
    return np.allclose(lab.exposure[shared], group.exposure[shared], rtol=1e-6, atol=0)


def _joined(groups: Sequence[Design], owners: Sequence[str], labels: int) -> Design:
    members = list(dict.fromkeys(group.families[0] for group in groups))
    effects = Families(members)
    firsts = np.cumsum([0, *(group.rows for group in groups)])[:-1]
    named = zip(groups, owners, strict=True)
    design = Design(
        effects if len(members) > 1 else members[0],
        np.concatenate([g.order + effects.offsets[members.index(g.families[0])] for g in groups]),
        np.concatenate([g.starts + first for g, first in zip(groups, firsts, strict=True)]),
        tuple(f"{owner}'s {setting}" for group, owner in named for setting in group.settings),
    )
    timed = np.concatenate([group.timed for group in groups])
    if not timed.any():
        return design
    exposures = [np.ones((labels, g.rows)) if g.exposure is None else g.exposure for g in groups]
    return replace(design, exposure=np.concatenate(exposures, axis=1), whole=~timed)
