"""Random numbers for many labs at once, which are the same however the labs are grouped."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from qsd_flower.arrays import Array, chunks, keyed_rng

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
WORDS_IN_CACHE = 1 << 15


class Streams:
    """A SplitMix64 stream (Steele, Lea and Flood, 2014) for each of `labs` in each repeat.

    NumPy's generators would need a Python loop over the labs. The n = labs × repeats streams are
    columns, lab by lab.
    """

    def __init__(self, seed: int, purpose: str, round_: int, labs: Array, repeats: int) -> None:
        self._key, self._labs, self._repeats = (seed, purpose, 0, round_), labs, repeats

    @cached_property
    def _states(self) -> Array:
        places = (self._labs.astype(np.uint64)[:, None] << 32) + np.arange(
            self._repeats, dtype="u8"
        )
        words = _scramble(
            places.ravel() * GOLDEN + keyed_rng(*self._key).bit_generator.random_raw()
        )
        return words ^ words >> 31

    def draw(self, rows: int, among: Array | None = None) -> Array:
        """The next numbers in [0, 1) of every stream, or of those `among` them: (rows, n)."""
        columns = slice(None) if among is None else among
        words = self._states[columns] + np.arange(1, rows + 1, dtype=np.uint64)[:, None] * GOLDEN
        self._states[columns] = words[-1]
        words = _scramble(words)
        words >>= 40
        uniform = words.view(np.int64).astype(np.float32)
        uniform *= 2.0**-24
        return uniform

    def in_parts(self, rows: int) -> Iterator[Array]:
        """As `draw`, a few rows at a time, so that they stay in the CPU's cache."""
        parts = chunks(rows, len(self._states), WORDS_IN_CACHE)
        return (self.draw(part.stop - part.start) for part in parts)


def _scramble(words: Array) -> Array:
    """In place, and without the last shift, which changes only the low 33 bits."""
    shifted = words >> 30
    words ^= shifted
    words *= 0xBF58476D1CE4E5B9
    words ^= np.right_shift(words, 27, out=shifted)
    words *= 0x94D049BB133111EB
    return words
