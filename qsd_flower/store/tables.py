"""Small CSV tables that are safe to open in a spreadsheet.

On tables this small `csv` is quicker than polars, which writes `rounds.csv`: benchmarks/tables.py.
"""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.files import atomically


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(encode_table(rows))


def encode_table(rows: Sequence[Mapping[str, Any]]) -> bytes:
    columns = list({column: None for row in rows for column in row})
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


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


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
