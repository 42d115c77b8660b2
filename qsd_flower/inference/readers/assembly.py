"""The design behind a table's settings. Products stay products."""

from collections.abc import Collection, Sequence
from functools import reduce
from math import prod

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.readers.parts import PAULI_PARTS, Part, Setting, setting_name
from qsd_flower.inference.readers.setups import MAX_ENTRIES
from qsd_flower.quantum.designs import Design, pauli_bases
from qsd_flower.quantum.products import Products

MAX_PRODUCTS = 1 << 20


def design_of_bases(settings: Collection[Setting]) -> tuple[Design, dict[Setting, int]]:
    """The design, and each setting's first row. Pauli bases have rows for all 3ⁿ."""
    if all(part in PAULI_PARTS.values() for setting in settings for part in setting):
        design = pauli_bases(len(next(iter(settings))))
        first = dict(zip(design.settings, design.starts.tolist(), strict=True))
        return design, {setting: first[setting_name(setting)] for setting in settings}
    ordered = sorted(settings, key=setting_name)
    effects, orders = _products(ordered)
    starts = np.cumsum([0, *map(len, orders[:-1])])
    design = Design(effects, np.concatenate(orders), starts, tuple(map(setting_name, ordered)))
    return design, dict(zip(ordered, starts.tolist(), strict=True))


def design_of_projectors(
    settings: Sequence[Setting], exposure: Array, background: Array | None
) -> Design:
    """One row for each of `settings`, whose parts have one effect each."""
    effects, orders = _products(settings)
    names = tuple(map(setting_name, settings))
    return Design(
        effects, np.concatenate(orders), np.array([0]), ("projectors",), exposure, background, names
    )


def sides_of(settings: Collection[Setting]) -> set[tuple[int, ...]]:
    return {tuple(part.side for part in setting) for setting in settings}


def _products(settings: Sequence[Setting]) -> tuple[Products, list[Array]]:
    """A family that holds every effect, and the places in it of each setting's effects."""
    if len(sides_of(settings)) == 1:
        sites = [
            sorted(dict.fromkeys(parts), key=lambda part: part.name)
            for parts in zip(*settings, strict=True)
        ]
        factors = [np.concatenate([part.effects for part in parts]) for parts in sites]
        if prod(map(len, factors)) <= MAX_PRODUCTS:
            places, shape = list(map(_places, sites)), list(map(len, factors))
            grids = (np.ix_(*map(dict.__getitem__, places, setting)) for setting in settings)
            return Products(factors), [np.ravel_multi_index(own, shape).ravel() for own in grids]
    sizes = [prod(len(part.effects) for part in setting) for setting in settings]
    if sum(sizes) * prod(part.side for part in settings[0]) ** 2 > MAX_ENTRIES:
        raise InputError(
            f"too many different effects: the limit is {MAX_PRODUCTS:,} products of the qubits' "
            f"own, or else {MAX_ENTRIES:,} matrix entries"
        )
    dense = [reduce(np.kron, (part.effects for part in setting)) for setting in settings]
    return Products([np.concatenate(dense)]), np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def _places(parts: Sequence[Part]) -> dict[Part, Array]:
    ends = np.cumsum([len(part.effects) for part in parts])
    return {
        part: np.arange(end - len(part.effects), end) for part, end in zip(parts, ends, strict=True)
    }
