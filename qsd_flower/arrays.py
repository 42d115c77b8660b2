"""Array helpers that every layer uses."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def dagger(matrices: Array) -> Array:
    """The conjugate transpose of each matrix in (..., m, n)."""
    return matrices.conj().swapaxes(-1, -2)


def chunks(count: int, item_size: int, limit: int) -> Iterator[slice]:
    """Slices of `count` items that each hold about `limit` numbers, and one item at least."""
    step = max(1, limit // max(1, item_size))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def draw_categories(cumulative: Iterable[Array], uniform: Array) -> Array:
    """The category of each `uniform` number, given all cumulative probabilities but the last."""
    drawn = np.zeros(uniform.shape, np.uint8)
    for threshold in cumulative:
        drawn += uniform >= threshold
    return drawn


def keyed_rng(seed: int, purpose: str, client: int = 0, round_: int = 0) -> np.random.Generator:
    """The random stream of one purpose, client and round; independent of every other."""
    key = (client, round_, zlib.crc32(purpose.encode()))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
