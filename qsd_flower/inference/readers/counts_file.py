"""A counts file or a projector table: what each row means. None is dropped without a word."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.copies import COINCIDENCE, log_chance_of_equal
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.readers import cells
from qsd_flower.inference.readers.columns import Columns
from qsd_flower.inference.readers.notation import Notation
from qsd_flower.inference.readers.parts import Setting
from qsd_flower.inference.readers.rows import RowParser
from qsd_flower.inference.readers.setups import Setup
from qsd_flower.inference.readers.sheets import LineError, Row, Sheet
from qsd_flower.inference.readers.tally import Entry, Table, Tally

TOTAL = re.compile(r"(?i)(.*\W)?((sub)?totals?|sum|summe|gesamt|Σ)(\W.*)?")
TALLY = re.compile(r".*(count|total|tally|hits|clicks|coinc|occur|freq$|frequency$|prob|weight).*")
ROW_LIKE = re.compile(r"\b([XYZxyz]+|[HVDARL]+)\W{1,9}\d|[,;|\t].*[,;|\t]")
REMEMBERED_ROWS = 1 << 18  # the checks on a file's pattern look at this many
MAX_NOTICES = 5
log = logging.getLogger(__name__)


@contextmanager
def naming(source: Path | str) -> Iterator[list[int]]:
    """Names the source in errors, and in a warning about the lines that are put in the list."""
    skipped: list[int] = []
    try:
        yield skipped
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except InputError as error:
        raise InputError(
            f"{source}{',' if isinstance(error, LineError) else ':'} {error}"
        ) from None
    if skipped := sorted(skipped):
        lines = ", ".join(map(str, skipped[:MAX_NOTICES])) + ", …" * (len(skipped) > MAX_NOTICES)
        log.warning("%s: left out as a note, a total or a commented row: line %s", source, lines)


def table_of_sheet(sheet: Sheet, setup: Setup, skipped: list[int]) -> Table:
    """The lines with content that are not among the counts go to `skipped`."""
    columns, notation = sheet.columns, Notation(setup)
    tally = Tally(notation, projectors="basis" not in columns.places)
    parser = RowParser(columns, notation)
    seen: list[tuple[Row, Entry]] = []
    for row, entry in data_rows(sheet, parser, skipped):
        try:
            tally.add(entry, row.times)
        except InputError as error:
            raise LineError(row.line, error) from None
        if len(seen) < REMEMBERED_ROWS:
            seen.append((row, entry))
    table = tally.finish()
    if not columns.amount:
        _refuse_hidden_totals(columns, [row for row, _ in seen], table.counts)
    elif len(seen) < REMEMBERED_ROWS:
        _refuse_false_counts(columns, [entry for _, entry in seen])
        _refuse_own_copy(seen, table.counts)
    return replace(table, conventions=table.conventions | parser.conventions())


def data_rows(sheet: Sheet, parser: RowParser, skipped: list[int]) -> Iterator[tuple[Row, Entry]]:
    """The lines of notes, totals and commented rows go to `skipped`."""
    columns, labels = sheet.columns, set[str]()
    marked: list[tuple[Row, Entry]] = []
    for row in sheet.rows:
        is_marked = bool(row.cells) and cells.visible(row.cells[0]).startswith("#")
        try:
            entry = parser.parse(row.cells)
        except InputError as error:
            header = _header_in(sheet, row)
            if header and header.places != columns.places:
                raise LineError(row.line, "this header differs from the first") from None
            if header or not any(map(cells.visible, row.cells)):
                continue
            if not (is_marked or _is_total(columns, row) or _is_note(columns, row)):
                raise LineError(row.line, error) from None
            if not is_marked or columns.fit(row.cells):
                skipped.append(row.line)
            continue
        if is_marked:
            marked.append((row, entry))
        else:
            labels.add(entry.label)
            yield row, entry
    if not labels:  # the # belongs to the data, as in the labels #1 and #2
        yield from marked
        return
    for row, entry in marked:
        if entry.label not in labels and entry.label.lstrip("# ") in labels:
            skipped.append(row.line)
        elif entry.label.startswith("#"):
            cause = f"{entry.label!r:.40} may be a label or a comment; delete the # or the row"
            raise LineError(row.line, cause)
        else:
            raise LineError(row.line, "this may be a row or a comment; delete the # or the row")


def _header_in(sheet: Sheet, row: Row) -> Columns | None:
    try:
        return sheet.kind.find(row.cells)
    except InputError as error:
        raise LineError(row.line, error) from None


def _is_total(columns: Columns, row: Row) -> bool:
    """It says so, in place of a basis, an outcome or a projector, or with one left empty."""
    if columns.plates and cells.TOTAL_WORD.fullmatch(
        cells.visible(columns.cell(row.cells, "label"))
    ):
        return True
    keys = [cells.visible(columns.cell(row.cells, role)) for role in columns.keys]
    texts = keys if all(keys) else map(cells.visible, row.cells)
    return any(TOTAL.fullmatch(text[:100]) for text in texts)


def _is_note(columns: Columns, row: Row) -> bool:
    """Text in one cell. Where a row has its data, a single word may be a row that was cut short."""
    filled = {place: text for place, text in enumerate(map(cells.visible, row.cells)) if text}
    place, text = filled.popitem()
    is_prose = " " in text or re.fullmatch(r"(\W)\1\1+", text)
    return not filled and not ROW_LIKE.search(text) and bool(is_prose or place in columns.others)


def _refuse_hidden_totals(columns: Columns, rows: list[Row], counts: Counts) -> None:
    """With no count, rows are shots. But shots do not list every outcome equally often."""
    repeats = counts.table[counts.table > 0]
    outcomes = counts.design.by_setting(1 * (counts.table > 0))
    is_even = repeats.max() == 1 or (outcomes.max() > 1 and np.mean(repeats == repeats.max()) > 0.6)
    for place in columns.others:
        texts = [text for row in rows for text in row.cells[place : place + 1] if text.strip()]
        if not texts or np.mean([cells.number(text) >= 0 for text in texts[:100]]) < 0.5:
            continue
        if is_even or (TALLY.fullmatch(columns.names[place]) and len(set(texts)) > 1):
            raise InputError(
                f"{columns.describe(place)} looks like totals; name it count, or delete it if "
                "each row is one shot"
            )
    sizes = counts.design.by_setting(np.ones(counts.design.rows))
    if repeats.max() == 1 and len(repeats) >= 8 and ((outcomes == 0) | (outcomes == sizes)).all():
        raise InputError("every outcome is listed just once, so the column count is missing")


def _refuse_false_counts(columns: Columns, entries: list[Entry]) -> None:
    """A column `shots` or `n` may be a basis's number of shots, or the row's number."""
    place = columns.places.get("count")
    if place is None or columns.names[place].startswith("count"):
        return
    by_basis: dict[tuple[str, Setting], set[float]] = defaultdict(set)
    for entry in entries:
        by_basis[entry.label, entry.mark.setting].add(entry.count)
    values = [entry.count for entry in entries]
    has_shared_rows = len(by_basis) < len(entries) and max(values) > 1
    if has_shared_rows and all(len(own) == 1 for own in by_basis.values()):
        meaning = "each basis's number of shots"
    elif len(values) > 4 and np.mean(np.diff(values) == 1) > 0.6:
        meaning = "a running number"
    else:
        return
    raise InputError(
        f"{columns.describe(place)} looks like {meaning}; give each outcome's own number of "
        "shots in a column named count"
    )


def _refuse_own_copy(seen: list[tuple[Row, Entry]], counts: Counts) -> None:
    """Refuse a table that is the same rows over again, unless chance can explain that."""
    entries = [entry for _, entry in seen]
    copies = int(np.gcd.reduce(list(Counter(entries).values())))
    length = len(entries) // copies
    if copies > 1 and len(set(entries)) == length and entries == entries[:length] * copies:
        chances = log_chance_of_equal(counts.design, counts.table // copies)
        if chances.sum() < np.log(COINCIDENCE):
            cause = "the table starts again with the same counts; a copy's shots would count as new"
            raise LineError(seen[length][0].line, cause)
