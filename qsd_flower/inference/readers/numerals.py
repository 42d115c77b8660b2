"""Outcomes that are written as numbers, which only a whole table can make unambiguous."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.parts import Setting


class Reading(NamedTuple):
    """`digits`: one for each subsystem, not one integer. `padded`: an I has a place too."""

    digits: bool
    padded: bool


READINGS = tuple(Reading(*choice) for choice in product([True, False], repeat=2))


@dataclass(frozen=True, eq=False, slots=True)
class Mark:
    """A row's setting, with its outcome's index under each reading that can apply.

    Under the `literal` readings, the text has not lost a leading zero.
    """

    setting: Setting
    text: str
    indices: dict[Reading, int]
    literal: Collection[Reading] = READINGS

    @classmethod
    def plain(cls, setting: Setting, text: str = "", index: int = 0) -> "Mark":
        return cls(setting, text, dict.fromkeys(READINGS, index))


def numeral_mark(setting: Setting, text: str) -> Mark | None:
    readings = _readings(tuple((len(part.outcomes), part.side) for part in setting), text)
    return Mark(setting, text, *readings) if readings else None


@lru_cache(maxsize=1 << 14)
def _readings(
    shapes: tuple[tuple[int, int], ...], text: str
) -> tuple[dict[Reading, int], list[Reading]] | None:
    """`shapes` has each part's outcomes and dimension.

    Spreadsheets drop leading zeros, and add ".0" or an exponent.
    """
    text = text.lower()
    if re.fullmatch(r"[0-9](\.[0-9]+)?e\+0?[0-9]", text):
        text = f"{float(text):f}"
    value, digits = None, ""
    if re.fullmatch("0x[0-9a-f]{1,16}|0b[01]{1,64}", text):
        value = int(text, 0)
    elif match := re.fullmatch("([0-9]{1,64})(?:[.,]0+)?", text):
        digits = match[1]
    else:
        return None
    indices, literal = {}, []
    for reading in READINGS:
        shown = [(count, side) for count, side in shapes if reading.padded or count > 1]
        sizes = [count if count > 1 else side for count, side in shown]
        by_digit = bool(digits) and reading.digits and len(shapes) > 1
        places = _digits(digits, sizes) if by_digit else _integer(digits, value, sizes)
        if places is None:
            continue
        indices[reading] = 0
        for (count, _), place in zip(shown, places, strict=True):
            indices[reading] = indices[reading] * count + place % count
        if not digits or len(shapes) == 1 or (by_digit and len(digits) == len(sizes)):
            literal.append(reading)
    return (indices, literal) if indices else None


def choose_reading(readings: Collection[Reading], marks: Collection[Mark]) -> Reading:
    """The one of `readings` that takes the table literally, or any if they agree on it."""
    literal = [own for own in readings if all(own in mark.literal for mark in marks)]
    first, *others = sorted(literal or readings)
    for mark, other in product(marks, others):
        if mark.indices[other] != mark.indices[first]:
            doubt = (
                "may be bits or an integer"
                if other.digits != first.digits
                else "may or may not have a place for each I"
            )
            raise InputError(
                f"the outcome {mark.text!r:.40} {doubt}; write bit strings with their leading zeros"
            )
    return first


def _digits(digits: str, sizes: list[int]) -> list[int] | None:
    places = [int(digit) for digit in digits.zfill(len(sizes))]
    if len(places) > len(sizes) or any(p >= size for p, size in zip(places, sizes, strict=True)):
        return None
    return places


def _integer(digits: str, value: int | None, sizes: list[int]) -> list[int] | None:
    value = int(digits) if value is None else value
    if value >= prod(sizes) or (digits and digits != str(value)):
        return None
    return [int(place) for place in np.unravel_index(value, sizes)] if sizes else []
