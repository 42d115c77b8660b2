"""Which library should write and read the tables: `python benchmarks/tables.py`."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from measure import duration, hardware, seconds

Columns = dict[str, Any]
LIBRARIES = ("csv", "polars", "pandas")


def write_csv(path: Path, columns: Columns) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))


def read_csv(path: Path) -> Columns:
    with path.open(newline="") as file:
        return {
            name: np.array(cells, float) for name, *cells in zip(*csv.reader(file), strict=True)
        }


def read_polars(path: Path) -> Columns:
    return {column.name: column.to_numpy() for column in pl.read_csv(path)}


WRITERS: list[Callable[[Path, Columns], Any]] = [
    write_csv,
    lambda path, columns: pl.DataFrame(columns).write_csv(path),
    lambda path, columns: pd.DataFrame(columns).to_csv(path, index=False),
]
READERS: list[Callable[[Path], Any]] = [
    read_csv,
    read_polars,
    pd.read_csv,
]


def import_seconds(library: str) -> float:
    """In a new process that has NumPy already."""
    code = (
        "import numpy, time; start = time.perf_counter(); "
        f"import {library}; print(time.perf_counter() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def table(rows: int, integers: int, floats: int) -> Columns:
    rng = np.random.default_rng(0)
    return {f"n{index}": rng.integers(2000, size=rows) for index in range(integers)} | {
        f"x{index}": rng.random(rows) for index in range(floats)
    }


def show(case: str, times: list[float]) -> None:
    print(f"| {case} | {' | '.join(map(duration, times))} |", flush=True)


def main() -> None:
    print(f"{hardware()}\n\n| Case | {' | '.join(LIBRARIES)} |\n|---|---|---|---|")
    show("Import", [import_seconds(library) for library in LIBRARIES])
    cases = [
        ("`per_round.csv`, 20 rows", table(20, 1, 16), 200),
        ("`axes.csv`, 50 rows", table(50, 0, 3), 200),
        ("`rounds.csv`, 1,000 rows", table(1000, 3, 3), 50),
        ("`rounds.csv`, 2 million rows", table(2_000_000, 3, 3), 1),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, columns, tries in cases:
            writes = [seconds(partial(write, path, columns), tries) for write in WRITERS]
            show(f"Write {name}", writes)
            show(f"Read {name}", [seconds(partial(read, path), tries) for read in READERS])


if __name__ == "__main__":
    main()
