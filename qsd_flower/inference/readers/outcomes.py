"""The outcomes of running an exported circuit: with the true labels, or still to be classified."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.columns import (
    find_answer_columns,
    find_outcome_columns,
    find_shot_columns,
)
from qsd_flower.inference.readers.counts_file import data_rows, naming
from qsd_flower.inference.readers.notation import Notation
from qsd_flower.inference.readers.numerals import READINGS, choose_reading
from qsd_flower.inference.readers.rows import RowParser, narrowed
from qsd_flower.inference.readers.setups import Setup
from qsd_flower.inference.readers.sheets import (
    Header,
    Row,
    Sheet,
    frame_sheet,
    read_sheet,
)

LABELLED = Header(find_outcome_columns, "the columns label, outcome and count")
UNLABELLED = Header(find_shot_columns, "a column named outcome", keeps_order=True)
ANSWER = Header(find_answer_columns, "the columns setting, outcome and count")


class Shots(NamedTuple):
    label: str
    outcome: int
    times: float


def holds_outcomes(source: Any) -> bool:
    """Whether a lab has labels and outcomes, but no bases or projectors."""
    if isinstance(source, Mapping):
        inner = [own for own in source.values() if isinstance(own, Mapping)]
        is_flat = all(not isinstance(key, tuple) for key in source) and len(inner) == len(source)
        return is_flat and all(hasattr(n, "__float__") for own in inner for n in own.values())
    with suppress(InputError), _opened(source, LABELLED):
        return True
    return False


def read_outcomes(source: Any, bits: int, kind: Header) -> list[Shots]:
    """Each row, in order. Its label is the setting in an `ANSWER`, and empty if `UNLABELLED`."""
    notation = Notation(Setup(dimension=2**bits, subsystems=(2,) * bits))
    rows, readings = [], set(READINGS)
    with _opened(source, kind) as (sheet, skipped):
        for row, entry in data_rows(sheet, RowParser(sheet.columns, notation, "Z" * bits), skipped):
            readings = narrowed(readings, row, entry.mark)
            rows.append(
                (entry.label * (kind is not UNLABELLED), entry.mark, entry.count * row.times)
            )
        if not rows:
            raise InputError("there are no shots")
        reading = choose_reading(readings, {mark for _, mark, _ in rows})
    return [Shots(label, mark.indices[reading], count) for label, mark, count in rows]


@contextmanager
def _opened(source: Any, kind: Header) -> Iterator[tuple[Sheet, list[int]]]:
    is_file = isinstance(source, str | Path)
    with naming(Path(source).expanduser() if is_file else "the outcomes") as skipped:
        if is_file:
            yield read_sheet(Path(source).expanduser(), kind), skipped
        elif hasattr(source, "itertuples"):
            yield frame_sheet(source, kind), skipped
        else:
            yield _sheet_of(source, kind), skipped


def _sheet_of(source: Any, kind: Header) -> Sheet:
    """From {label: Qiskit's counts}; or, with no labels, from such counts or a list of outcomes."""
    rows: Sequence[Sequence[Any]]
    if kind is not UNLABELLED and isinstance(source, Mapping):
        rows = [(bits, n, label) for label, own in source.items() for bits, n in own.items()]
    elif kind is UNLABELLED and isinstance(source, Mapping):
        rows = list(source.items())
    elif kind is UNLABELLED and hasattr(source, "__iter__"):
        rows = [(outcome, 1) for outcome in source]
    else:
        raise InputError(f"expected a file, a DataFrame or counts, got a {type(source).__name__}")
    columns = kind.find(["outcome", "count", "setting" if kind is ANSWER else "label"])
    assert columns
    return Sheet(columns, (Row(n, list(map(str, row))) for n, row in enumerate(rows, 1)), kind)
