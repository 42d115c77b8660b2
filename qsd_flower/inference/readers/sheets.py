"""The rows of a CSV or Excel file, as text."""

import csv
import io
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.columns import WANTED, Columns, find_columns

MAX_MEGABYTES = 1024
MAX_EXCEL_MEGABYTES = 64  # unpacked
MAX_LINE = 1 << 16  # characters; also those above the header
MAX_TITLE_ROWS = 1000  # in Excel
MAX_CELL_LINES = 100
BLOCK = 1 << 23  # characters
LARGE_BLOCK = 1 << 20  # from here, polars repays its import
EXCEL = (".xlsx", ".xlsm")
UNREAD = (".h5", ".hdf5", ".hdf", ".mat", ".npy", ".npz", ".parquet", ".xls", ".ods", ".json")


class Header(NamedTuple):
    """How a kind of table is recognised, and what its header must have."""

    find: Callable[[Sequence[str]], Columns | None]
    wanted: str
    keeps_order: bool = False

    @property
    def advice(self) -> str:
        return f"save it as UTF-8 CSV or as .xlsx, with {self.wanted}"


COUNTS = Header(find_columns, WANTED)


class Row(NamedTuple):
    """`times` lines from `line` on are equal in the columns that are read."""

    line: int
    cells: list[str]
    times: int = 1


class Sheet(NamedTuple):
    columns: Columns
    rows: Iterable[Row]
    kind: Header = COUNTS


class LineError(InputError):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def read_sheet(path: Path, kind: Header = COUNTS) -> Sheet:
    """The header, and the rows below it."""
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise InputError(f"larger than the limit of {MAX_MEGABYTES} MB")
    if not path.is_file():
        raise InputError("not a regular file")
    if (suffix := path.suffix.lower()) in UNREAD:
        raise InputError(f"{suffix} files are not read; {kind.advice}")
    return _read_excel(path, kind) if suffix in EXCEL else _read_csv(path, kind)


def frame_sheet(frame: Any, kind: Header = COUNTS) -> Sheet:
    """A pandas DataFrame, with its named index. Its first row is line 1."""
    frame = frame.reset_index(drop=not set(frame.index.names) - {None, *frame.columns})
    if not (columns := kind.find(list(map(str, frame.columns)))):
        raise InputError(f"expected {kind.wanted}")
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    return Sheet(columns, _typed_rows(values, columns), kind)


def _typed_rows(rows: Iterable[Sequence[Any]], columns: Columns, start: int = 1) -> Iterator[Row]:
    """Amounts that are stored as numbers get an exponent, so that 1.125 is not ambiguous."""
    amounts = {columns.places.get(role) for role in ("count", "rate", "accidentals")}
    for line, values in enumerate(rows, start):
        cells = [
            f"{value:.17e}" if place in amounts and isinstance(value, float) else _text(value)
            for place, value in enumerate(values)
        ]
        yield Row(line, cells)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _find_header(rows: Iterable[Row], kind: Header) -> tuple[int, Columns] | None:
    """The header's line. What stands above it must not be data."""
    titles: list[Row] = []
    for line, cells, _ in rows:
        try:
            columns = kind.find(cells)
        except InputError as error:
            raise LineError(line, error) from None
        if columns:
            for title in titles:
                if columns.fit(title.cells) and not title.cells[0].startswith("#"):
                    raise LineError(title.line, "this looks like counts, but is above the header")
            return line, columns
        titles.append(Row(line, cells))
    return None


def _read_csv(path: Path, kind: Header) -> Sheet:
    with _text_file(path, kind) as file:
        head = file.read(MAX_LINE).split("\n")
    sheet = None
    for separator in ",;\t|":
        rows = (Row(line, _split(text, separator)) for line, text in enumerate(head, 1))
        if header := _find_header(rows, kind):
            line, columns = header
            sheet = Sheet(columns, _csv_rows(path, line, separator, columns, kind), kind)
            head = head[: line - 1]  # the first header counts, whatever its separator
    if not sheet:
        raise InputError(f"no header with {kind.wanted}")
    return sheet


@contextmanager
def _text_file(path: Path, kind: Header) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"not UTF-8 text; {kind.advice}") from None


def _csv_rows(
    path: Path, line: int, separator: str, columns: Columns, kind: Header
) -> Iterator[Row]:
    """The rows after `line`."""
    with _text_file(path, kind) as file:
        deque(islice(file, line), 0)
        while block := file.read(BLOCK) + file.readline(MAX_LINE):
            may_merge = len(block) > LARGE_BLOCK and not kind.keeps_order
            if may_merge and _is_plain(data := block.encode(), separator):
                rows = _distinct_rows(data, separator, columns)
                yield from (Row(line + first, cells, times) for first, cells, times in rows)
                line += sum(row.times for row in rows)
                continue
            waiting = deque(io.StringIO(block))
            while waiting:
                if len(waiting[0]) > MAX_LINE:
                    raise LineError(line + 1, f"longer than {MAX_LINE:,} characters")
                text = _next_record(waiting, file, separator, columns)
                yield Row(line + 1, _split(text, separator))
                line += text.count("\n")


def _next_record(waiting: deque[str], file: TextIO, separator: str, columns: Columns) -> str:
    """The next line, with those that a quoted cell runs over.

    A quote that would swallow another row is a ditto or an inch mark, and opens no cell.
    """
    if waiting[0].count('"') % 2 == 0:
        return waiting.popleft()
    waiting.extend(islice(file, max(MAX_CELL_LINES - len(waiting), 0)))
    reader = csv.reader(islice(waiting, MAX_CELL_LINES), delimiter=separator, strict=True)
    try:
        next(reader)
    except csv.Error:
        return waiting.popleft()
    if sum(columns.fit(_split(text, separator)) for text in islice(waiting, reader.line_num)) > 1:
        return waiting.popleft()
    return "".join(waiting.popleft() for _ in range(reader.line_num))


def _split(text: str, separator: str) -> list[str]:
    text = text.removesuffix("\n")
    if '"' not in text:
        return text.split(separator)
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:  # a quote that closes no cell is an ordinary character
        return [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in text.split(separator)]


def _is_plain(data: bytes, separator: str) -> bool:
    """Whether every line is a row, and every separator ends a cell."""
    if b"#" in data and re.search(rb"(?m)^\W{0,8}#", data):
        return False
    if b'"' not in data:
        return True
    codes = np.frombuffer(data, np.uint8)
    quoted = np.logical_xor.accumulate(codes == ord('"'))
    return not (quoted & ((codes == ord(separator)) | (codes == ord("\n")))).any()


def _distinct_rows(data: bytes, separator: str, columns: Columns) -> list[Row]:
    """Of the columns that are not read, each has its first line's cells."""
    import polars as pl

    names = [str(place) for place in range(len(columns.names) + 1)]
    read = [names[-1], *map(str, columns.places.values())]
    rows = pl.scan_csv(
        f"{separator.join(names)}\n".encode() + data,
        separator=separator,
        quote_char=None,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
        row_index_name="line",
        row_index_offset=1,
    )
    distinct = rows.group_by(read).agg(pl.all().first(), pl.len()).sort("line")
    text = pl.concat_str(pl.col(names).fill_null(""), separator=separator)
    found = distinct.select("line", text, "len").collect(engine="streaming")
    return [Row(line, _split(text, separator), times) for line, text, times in found.iter_rows()]


def _read_excel(path: Path, kind: Header) -> Sheet:
    from openpyxl import load_workbook

    with _excel_errors(kind):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_EXCEL_MEGABYTES << 20:
                raise InputError(f"unpacks to more than {MAX_EXCEL_MEGABYTES} MB; save it as CSV")
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = {}
    for page in book.worksheets:
        values = _excel_values(page, kind)
        titles = (Row(line, list(map(_text, own))) for line, own in enumerate(values, 1))
        if header := _find_header(islice(titles, MAX_TITLE_ROWS), kind):
            line, columns = header
            sheets[page.title] = Sheet(columns, _typed_rows(values, columns, line + 1), kind)
    if len(sheets) > 1:
        raise InputError(f"the sheets {', '.join(sheets):.80} all hold counts; keep one in a file")
    if not sheets:
        raise InputError(f"no sheet has a header with {kind.wanted}")
    return sheets.popitem()[1]


def _excel_values(page: Any, kind: Header) -> Iterator[Sequence[Any]]:
    page.reset_dimensions()  # some programs state them wrongly
    with _excel_errors(kind):
        yield from page.values


@contextmanager
def _excel_errors(kind: Header) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception:  # openpyxl has no error of its own for a damaged workbook
        raise InputError(f"not a readable Excel workbook; {kind.advice}") from None
