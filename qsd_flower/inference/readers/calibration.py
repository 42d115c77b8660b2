"""Readout matrices from a calibration file: what was read for each prepared basis state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.readers.columns import find_calibration_columns
from qsd_flower.inference.readers.counts_file import data_rows, naming
from qsd_flower.inference.readers.notation import Notation
from qsd_flower.inference.readers.numerals import READINGS, choose_reading
from qsd_flower.inference.readers.rows import RowParser, narrowed
from qsd_flower.inference.readers.setups import Setup, checked_confusion
from qsd_flower.inference.readers.sheets import Header, LineError, read_sheet

HEADER = Header(find_calibration_columns, "the columns prepared, outcome and count")


def read_calibration(path: Path, sides: Sequence[int]) -> tuple[tuple[Array, ...], float]:
    """Each subsystem's matrix from qubit 0, and the fewest shots behind a row of one.

    `sides` has qubit 0 last. A subsystem's matrix sums over what the others did.
    """
    size, basis = int(np.prod(sides)), "Z" * len(sides)
    notation = Notation(Setup(dimension=size, subsystems=tuple(sides[::-1])))
    with naming(path) as skipped:
        sheet, rows, readings = read_sheet(path, HEADER), [], set(READINGS)
        for row, entry in data_rows(sheet, RowParser(sheet.columns, notation, basis), skipped):
            try:
                prepared = notation.outcome(basis, entry.label)
            except InputError as error:
                raise LineError(row.line, f"prepared: {error}") from None
            readings = narrowed(readings, row, prepared, entry.mark)
            rows.append((prepared, entry.mark, entry.count * row.times))
        reading = choose_reading(readings, {mark for row in rows for mark in row[:2]})
        joint = np.zeros((size, size))
        for prepared, read, count in rows:
            joint[prepared.indices[reading], read.indices[reading]] += count
        if 0 < joint.sum(axis=1).max() < 1.1:
            raise InputError("these are probabilities; give them as a setup's readout matrices")
        tables = [_marginal(joint, sides, qubit) for qubit in range(len(sides))]
        matrices = tuple(checked_confusion(own / own.sum(axis=1)[:, None]) for own in tables)
    return matrices, min(own.sum(axis=1).min() for own in tables)


def _marginal(joint: Array, sides: Sequence[int], qubit: int) -> Array:
    """(d, d) → (m, m)."""
    axis, count = len(sides) - 1 - qubit, len(sides)
    table = np.einsum(joint.reshape(*sides, *sides), range(2 * count), [axis, count + axis])
    for level in np.flatnonzero(table.sum(axis=1) == 0):
        raise InputError(f"qubit {qubit} is never prepared in {level}")
    return table
