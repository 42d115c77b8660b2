"""The counts file: CSV with the columns label, basis, outcome and, optionally, count."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qsd_flower.errors import InputError
from qsd_flower.files import read_text
from qsd_flower.inference.counts import Counts, CountsBuilder, counts_from_qiskit

COLUMNS = ("label", "basis", "outcome", "count")
SPELLINGS = {"labels": "label", "bases": "basis", "outcomes": "outcome", "counts": "count"}
MAX_MEGABYTES = 1024
HEADER_WITHIN = 1 << 16  # characters


def load_counts(source: str | Path | Mapping[Any, Any]) -> Counts:
    """From a file, or from Qiskit's count dictionaries."""
    if not isinstance(source, str | Path | Mapping):
        raise InputError(f"a lab is a file or a dict of counts, got a {type(source).__name__}")
    if isinstance(source, Mapping):
        return counts_from_qiskit(source)
    return read_counts(Path(source).expanduser())


def read_counts(path: Path) -> Counts:
    head = read_text(path, max_megabytes=MAX_MEGABYTES, characters=HEADER_WITHIN)
    builder = CountsBuilder()
    where = ""
    try:
        header = _find_header(head)
        for first, times, surplus, *cells in _distinct_rows(path, header):
            where = f", line {header.line + 1 + first}"
            if surplus:
                raise InputError("the row has more cells than the header")
            if any(cells) and tuple(map(_column_name, cells[:3])) != COLUMNS[:3]:
                label, basis, outcome, count = [*cells, "1"][:4]
                builder.add(label, basis, outcome, count, times)
        where = ""
        counts = builder.finish()
        extra = [name for name in header.names if name and name not in COLUMNS]
        if "count" not in header.names and extra and counts.table.max() == 1:
            raise InputError(
                "no row repeats, so these look like totals; name their column count "
                f"(there are: {', '.join(extra):.80})"
            )
        return counts
    except InputError as error:
        raise InputError(f"{path}{where}: {error}") from None


class _Header(NamedTuple):
    line: int
    line_end: str
    separator: str
    names: list[str]


def _column_name(cell: str) -> str:
    name = cell.strip().strip('"').lower()
    return SPELLINGS.get(name, name)


def _find_header(head: str) -> _Header:
    for number, line in enumerate(io.StringIO(head, newline=""), 1):
        for separator in ",;\t|":
            names = list(map(_column_name, next(csv.reader([line], delimiter=separator))))
            if set(COLUMNS[:3]) <= set(names):
                for name in (name for name in COLUMNS if names.count(name) > 1):
                    raise InputError(f"line {number} has two columns named {name}")
                return _Header(number, "\r" if line.endswith("\r") else "\n", separator, names)
    raise InputError("no header with the columns label, basis and outcome")


def _distinct_rows(path: Path, header: _Header) -> list[tuple[Any, ...]]:
    """(first row index, repetitions, the cell past the header's last, *cells), in file order."""
    import polars as pl

    places = [str(place) for place in range(len(header.names) + 1)]
    wanted = [places[-1], *(str(header.names.index(n)) for n in COLUMNS if n in header.names)]
    rows = pl.scan_csv(
        path.resolve(),
        glob=False,
        has_header=False,
        skip_lines=header.line,
        separator=header.separator,
        eol_char=header.line_end,
        schema=dict.fromkeys(places, pl.String),
        missing_columns="insert",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        row_index_name="row",
    )
    cells = pl.col(wanted).fill_null("").str.strip_chars().str.replace('^"(.*)"$', "$1")
    distinct = rows.group_by(wanted).agg(pl.col("row").min(), pl.len()).sort("row")
    try:
        return distinct.select("row", "len", cells).collect(engine="streaming").rows()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"not UTF-8 CSV: {str(error).splitlines()[0]:.100}") from None
