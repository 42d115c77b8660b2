"""A sweep's methods against its first. Repeat i has the same labels in each, so they are paired."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.repeats import mean_interval
from qsd_flower.simulation.figures import DISTANCE, SUCCESS
from qsd_flower.store.results import read_stored
from qsd_flower.store.sweep_columns import follows
from qsd_flower.store.sweep_index import Row, SweepIndex, job_folder

SAME_SHOTS = 1e-3  # relative; a method may take a random number


@dataclass(frozen=True)
class Difference:
    """The mean of `metric` in `row` less that in `baseline`. One repeat has no interval."""

    row: Row
    baseline: Row
    metric: str
    mean: float
    ci95: tuple[float, float] | None
    repeats: int

    @property
    def has_equal_shots(self) -> bool:
        return math.isclose(self.row["shots"], self.baseline["shots"], rel_tol=SAME_SHOTS)

    def to_row(self, keys: Sequence[str]) -> Row:
        low, high = self.ci95 or (None, None)
        return {key: self.row[key] for key in keys} | {
            **{f"baseline_{key}": self.baseline[key] for key in keys if is_of_method(key)},
            "metric": self.metric,
            "difference": self.mean,
            "ci95_low": low,
            "ci95_high": high,
            "paired_repeats": self.repeats,
            "shots": self.row["shots"],
            "baseline_shots": self.baseline["shots"],
            "equal_shots": self.has_equal_shots,
            "job": self.row["job"],
            "baseline_job": self.baseline["job"],
        }


def is_of_method(key: str) -> bool:
    return key.partition(".")[0] == "method"


def compare(index: SweepIndex, rows: Sequence[Row]) -> list[Difference]:
    """Of the index's finished `rows`. Empty, unless they differ in their method."""
    if "method" not in index.keys or not rows:
        return []
    scores = cache(lambda job: _last_scores(job_folder(index.folder, job)))
    differences = []
    for row, baseline in _pairs(rows, index.keys, index.baseline):
        own, other = scores(row["job"]), scores(baseline["job"])
        for metric in (name for name in own if len(own[name]) == len(other.get(name, ()))):
            gaps = own[metric] - other[metric]
            interval = mean_interval(gaps) if len(gaps) > 1 else None
            differences.append(
                Difference(row, baseline, metric, float(gaps.mean()), interval, len(gaps))
            )
    return differences


def _pairs(rows: Sequence[Row], keys: Sequence[str], first: Any) -> Iterator[tuple[Row, Row]]:
    """Within a cell of the other keys; and at the same method settings, where there are such."""
    if all(row["method"] != first for row in rows):
        first = rows[0]["method"]
    cell_keys = [key for key in keys if not is_of_method(key) and key != "user_code.method"]
    if "fit_ansatz" in cell_keys and follows(rows, "fit_ansatz", "method"):
        cell_keys.remove("fit_ansatz")
    fields = [key for key in keys if key.startswith("method.")]
    cells: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        cells.setdefault(tuple(row[key] for key in cell_keys), []).append(row)
    for cell in cells.values():
        baselines = [row for row in cell if row["method"] == first]
        for row in (row for row in cell if row["method"] != first):
            alike = [
                one
                for one in baselines
                if all(None in (one[key], row[key]) or one[key] == row[key] for key in fields)
            ]
            yield from ((row, one) for one in alike or baselines)


def _last_scores(folder: Path) -> dict[str, Array]:
    """Each repeat's, for the figures that all have. Empty if `rounds.csv` is gone or damaged."""
    import polars as pl

    summary = read_stored(folder / "summary.json")
    names = ["value" if "objective" in summary else SUCCESS, DISTANCE]
    try:
        table = pl.scan_csv(folder / "rounds.csv", infer_schema=False, glob=False)
        last = table.filter(pl.col("round") == str(summary["rounds"]))
        found = last.select(pl.col("repeat", *names).cast(float)).sort("repeat").collect()
    except (OSError, pl.exceptions.PolarsError):
        return {}
    columns = {name: found[name].to_numpy() for name in names if len(found) == summary["repeats"]}
    return {name: column for name, column in columns.items() if np.isfinite(column).all()}
