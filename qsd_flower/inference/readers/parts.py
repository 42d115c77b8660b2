"""What is measured on one subsystem. A row's setting is a tuple of these."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.designs import EIGENPROJECTORS, LETTERS


@dataclass(frozen=True, eq=False)
class Part:
    """A basis, with `effects` (outcomes, m, m) that sum to the identity, or one projector."""

    name: str
    outcomes: tuple[str, ...]
    effects: Array

    @property
    def side(self) -> int:
        return self.effects.shape[-1]

    @cached_property
    def is_numbered(self) -> bool:
        return self.outcomes == numerals(len(self.outcomes))


Setting = tuple[Part, ...]  # as written: the last part is qubit 0


def numerals(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def projector(name: str, effect: Array) -> Part:
    return Part(name, ("",), effect[None])


@cache
def levels(side: int) -> Part:
    """The basis Z of any dimension."""
    if side == 2:
        return PAULI_PARTS["Z"]
    return Part("Z", numerals(side), np.array([np.diag(row) for row in np.eye(side)]))


@cache
def unmeasured(side: int) -> Part:
    return Part("I", numerals(1), np.eye(side)[None])


def setting_name(setting: Setting) -> str:
    names = [part.name for part in setting]
    return ("" if all(len(name) == 1 for name in names) else " ").join(names)


PAULI_PARTS = {
    name: Part(name, numerals(2), EIGENPROJECTORS[2 * index : 2 * index + 2])
    for index, name in enumerate("XYZ")
}
LETTER_PARTS = dict(zip(LETTERS, map(projector, LETTERS, EIGENPROJECTORS), strict=True))
