"""Sums that are exact, so that neither masks nor the order of the labs change a digit."""

from collections.abc import Mapping
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from qsd_flower.arrays import Array
from qsd_flower.errors import Refusal

UNIT = 2.0**24  # steps in 1, for arrays that are not of integers
Layout = Mapping[str, tuple[tuple[int, ...], DTypeLike]]


def exact_total(array: Array) -> Array:
    """What `decode` gives for the sum of the labs' `encode`: (labs, ...) → (...)."""
    return _steps(array).sum(axis=0, dtype=np.int64) / _unit(array.dtype)


def encode(arrays: Mapping[str, Array], labs: int) -> Array:
    """One lab's arrays as words modulo 2⁶⁴, in the order of their names."""
    for array in arrays.values():
        if not np.abs(array).max(initial=0) < 2.0**63 / labs / _unit(array.dtype):
            raise Refusal(f"this lab's reply is too large for a sum over {labs} labs")
    parts = [_steps(arrays[name]).ravel() for name in sorted(arrays)]
    return np.concatenate(parts, dtype=np.int64, casting="unsafe").view(np.uint64)


def decode(words: Array, layout: Layout) -> dict[str, Array]:
    arrays, steps = {}, words.view(np.int64)
    for name, (shape, dtype) in sorted(layout.items()):
        own, steps = np.split(steps, [prod(shape)])
        arrays[name] = own.reshape(shape) / _unit(dtype)
    return arrays


def length(layout: Layout) -> int:
    return sum(prod(shape) for shape, _ in layout.values())


def _unit(dtype: DTypeLike) -> float:
    return UNIT if np.dtype(dtype).kind == "f" else 1.0


def _steps(array: Array) -> Array:
    return np.rint(array * UNIT).astype(np.int64) if array.dtype.kind == "f" else array
