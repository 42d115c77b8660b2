"""The counts file: CSV with the columns label, basis, outcome and, optionally, count."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.files import read_text
from qsd_flower.learning.counts import Counts, CountsBuilder, counts_from_qiskit

COLUMNS = ("label", "basis", "outcome", "count")
SPELLINGS = {"labels": "label", "bases": "basis", "outcomes": "outcome", "counts": "count"}
MAX_MEGABYTES = 1024
HEADER_WITHIN = 1 << 16  # characters


def load_counts(source: str | Path | Mapping[Any, Any]) -> Counts:
    """From a file, or from Qiskit's count dictionaries."""
    if isinstance(source, Mapping):
        return counts_from_qiskit(source)
    return read_counts(Path(source).expanduser())


def read_counts(path: Path) -> Counts:
    text = read_text(path, max_megabytes=MAX_MEGABYTES)
    builder = CountsBuilder()
    where = ""
    try:
        header_line, body_start, separator, header = _find_header(text)
        rows = _distinct_rows(text[body_start:], separator, header)
        for first, times, surplus, *cells in rows:
            where = f", line {header_line + 1 + first}"
            if surplus.strip():
                raise InputError("the row has more cells than the header")
            is_header = [_column_name(cell) for cell in cells[:3]] == list(COLUMNS[:3])
            if "".join(cells).strip() and not is_header:
                label, basis, outcome, count = [*cells, "1"][:4]
                builder.add(label, basis, outcome, count, times)
        where = ""
        extra = [name for name in header if name and name not in COLUMNS]
        if (
            "count" not in header
            and extra
            and max(map(_largest, builder.tables.values()), default=0) == 1
        ):
            raise InputError(
                f"no row repeats, so these look like totals; name their column count (there "
                f"are: {', '.join(extra):.80})"
            )
        return builder.finish()
    except InputError as error:
        raise InputError(f"{path}{where}: {error}") from None


def _largest(table: Any) -> int:
    return int(table.max())


def _column_name(cell: str) -> str:
    name = cell.strip().strip('"').lower()
    return SPELLINGS.get(name, name)


def _find_header(text: str) -> tuple[int, int, str, list[str]]:
    """The header's line number, where the rows start, the separator and the column names."""
    for number, line in enumerate(re.finditer(".*\n?", text[:HEADER_WITHIN]), 1):
        for separator in ",;\t|":
            header = [
                _column_name(cell) for cell in next(csv.reader([line[0]], delimiter=separator))
            ]
            if set(COLUMNS[:3]) <= set(header):
                for name in (name for name in COLUMNS if header.count(name) > 1):
                    raise InputError(f"line {number} has two columns named {name}")
                return number, line.end(), separator, header
    raise InputError("no header with the columns label, basis and outcome")


def _distinct_rows(body: str, separator: str, header: list[str]) -> list[tuple[Any, ...]]:
    """(first row index, repetitions, the cell past the header's last, *cells), in file order."""
    import polars as pl

    names = [str(index) for index in range(len(header) + 1)]
    wanted = [names[-1], *(str(header.index(name)) for name in COLUMNS if name in header)]
    try:
        table = pl.read_csv(
            f"{separator.join(names)}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
            row_index_name="row",
        )
    except pl.exceptions.PolarsError:
        raise InputError("cannot be read as CSV; a quotation mark is out of place") from None
    distinct = table.group_by(wanted).agg(pl.col("row").min(), pl.len()).sort("row")
    return distinct.select(
        "row", "len", pl.col(wanted).fill_null("").str.strip_chars().str.replace('^"(.*)"$', "$1")
    ).rows()
