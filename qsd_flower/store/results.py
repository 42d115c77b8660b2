"""Stored results, read back. Nothing here computes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qsd_flower.errors import InputError
from qsd_flower.files import encode_table, read_document
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.store.adoption import adopt_results
from qsd_flower.store.ownership import publish, published
from qsd_flower.store.summary import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd


class Statistics(msgspec.Struct, frozen=True):
    """Over repeats, at the last round. One repeat has no spread, nor an interval if exact."""

    mean: float
    std: float | None
    median: float
    ci95: tuple[float, float] | None
    median_ci95: tuple[float, float] | None


@dataclass(frozen=True)
class RunResult:
    out: Path
    angular_distance: Statistics | None
    success_probability: Statistics | None
    optimal_success: float | None
    shot_noise_bound: float | None
    shots: float
    summary: dict[str, Any]
    test_shots: int = 0
    value: float | None = None  # the objective's figure: its mean over repeats
    value_ci95: tuple[float, float] | None = None
    optimal_value: float | None = None
    inconclusive_probability: float | None = None
    limit: dict[str, Any] | None = None
    own_success: Statistics | None = None  # this and the rest only where the labs differ
    own_optimum: float | None = None
    pooled_success: Statistics | None = None
    pooled_optimum: float | None = None
    own_value: Statistics | None = None  # for an objective other than the least error
    own_optimal_value: float | None = None
    pooled_value: Statistics | None = None
    pooled_optimal_value: float | None = None

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        """`rounds.csv`: one row per repeat and round."""
        return read_frame(self.out / "rounds.csv")

    @cached_property
    def per_round(self) -> "pd.DataFrame":
        """`per_round.csv`: statistics over repeats, and the labs that took part."""
        return read_frame(self.out / "per_round.csv", dtype={"labs": str})

    @cached_property
    def measurement(self) -> Measurement:
        return read_measurement(self.out / "measurement.json")

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_document(self.out / "config.yaml")


def load_run(folder: str | Path) -> RunResult:
    """The result in a run's folder."""
    summary = read_stored(Path(folder) / "summary.json")
    try:
        return msgspec.convert(
            with_value(summary) | {"out": Path(folder), "summary": summary},
            RunResult,
            dec_hook=_as_is,
        )
    except msgspec.ValidationError as error:
        raise InputError(f"{folder}: summary.json is not a run's summary: {error}") from None


def with_value(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary that names no objective is of the least error, whose value is the success."""
    if "objective" in summary or not isinstance(
        success := summary.get("success_probability") or {}, dict
    ):
        return summary
    value = {f"value_{name}": success.get(name) for name in ("ci95", "std", "median")}
    value |= {"value": success.get("mean"), "optimal_value": summary.get("optimal_success")}
    return summary | value | {"value_title": "Success"}


def read_stored(path: Path) -> dict[str, Any]:
    """A JSON file that this or an earlier release wrote."""
    document = read_document(path)
    stored = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(stored, int) or stored > FORMAT_VERSION:
        raise InputError(f"{path}: this release reads format {FORMAT_VERSION}, got {stored}")
    return document


def write_sweep_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A table that the user has edited stays, and `published` finds ours."""
    adopt_results(path)
    publish(path, encode_table(rows))


def read_frame(path: Path, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.read_csv(published(path), **options)


def _as_is(_kind: type, value: Any) -> Any:
    return value
