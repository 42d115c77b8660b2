"""Small CSV tables that are safe to open in a spreadsheet.

On tables this small `csv` is quicker than polars, which writes `rounds.csv`: benchmarks/tables.py.
"""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.files import atomically, encode_table


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(encode_table(rows))


def read_numbers(path: Path) -> dict[str, Any]:
    """A table of numbers, as one array per column; an empty cell is NaN."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            header, first, *rest = csv.reader(file)
        return {
            name: np.array([float(cell or "nan") for cell in cells])
            for name, *cells in zip(header, first, *rest, strict=True)
            if name != "labs"
        }
    except (OSError, ValueError):
        raise InputError(f"{path} is missing or damaged") from None
