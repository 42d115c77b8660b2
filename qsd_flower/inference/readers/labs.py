"""A lab's counts, from whatever holds them, under its setup and calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.readers import objects
from qsd_flower.inference.readers.calibration import read_calibration
from qsd_flower.inference.readers.counts_file import naming, table_of_sheet
from qsd_flower.inference.readers.setups import Setup, SetupSource, load_setup
from qsd_flower.inference.readers.sheets import frame_sheet, read_sheet
from qsd_flower.inference.readers.tally import Table


def load_counts(
    source: Any, setup: SetupSource | None = None, calibration: str | Path | None = None
) -> Counts:
    return load_table(source, load_setup(setup), calibration).counts


def load_table(source: Any, setup: Setup, calibration: str | Path | None = None) -> Table:
    """From a CSV or Excel file, a DataFrame, count dictionaries or a result of Qiskit's."""
    if calibration and setup.readout:
        raise InputError("give the readout in the setup or a calibration file, not both")
    table = _table(source, setup)
    readout = Path(calibration).expanduser() if calibration else setup.readout
    if readout is None:
        return table
    if isinstance(readout, Path):
        matrices, shots = read_calibration(readout, table.sides)
        origin = f"from {shots:,.0f} or more calibration shots a level, and taken as exact"
    else:
        matrices, origin = readout, "from the setup"
    conventions = table.conventions | {"readout": f"{_errors(matrices)}, {origin}"}
    return Table(_misread(table, matrices), table.sides, conventions)


def _table(source: Any, setup: Setup) -> Table:
    if isinstance(source, str | Path):
        with naming(path := Path(source).expanduser()) as skipped:
            return table_of_sheet(read_sheet(path), setup, skipped)
    if isinstance(source, Mapping):
        return objects.table_of_mapping(source, setup)
    if objects.is_result(source):
        return objects.table_of_result(source, None, setup)
    if objects.is_named_result(source):
        return objects.table_of_result(source[0], source[1], setup)
    if hasattr(source, "itertuples"):
        with naming("the DataFrame") as skipped:
            return table_of_sheet(frame_sheet(source), setup, skipped)
    raise InputError(
        "a lab is a file, a DataFrame, a dict of counts or a Qiskit result, got a "
        f"{type(source).__name__}"
    )


def _misread(table: Table, matrices: Sequence[Array]) -> Counts:
    sides = tuple(len(matrix) for matrix in reversed(matrices))
    if table.counts.design.exposure is not None:
        raise InputError(
            "readout error applies to whole bases; for single projectors, declare the effects "
            "that are really measured under the setup's projectors"
        )
    if sides != table.sides:
        own, read = (" × ".join(map(str, sizes)) for sizes in (table.sides, sides))
        raise InputError(f"readout: its matrices are for dimension {read}, the counts have {own}")
    design = table.counts.design.misread(matrices)
    return replace(table.counts, design=design, readout=tuple(matrices))


def _errors(matrices: Sequence[Array]) -> str:
    return f"errors of up to {max(1 - own.diagonal().min() for own in matrices):.3g}"
