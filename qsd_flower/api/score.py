"""A measurement's success on counts that it was not fitted to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from qsd_flower.api.labs import Calibrations, Lab, Setups, each_lab, load_tables
from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.inference.assessment import Priors, resolve_priors, score_counts
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.holdout import Estimate
from qsd_flower.inference.plan import Plan
from qsd_flower.inference.readers.tally import Table
from qsd_flower.inference.summaries import ScoreSummary
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.store.summary import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Score:
    """An unbiased estimate of a measurement's success, from shots that it was not fitted to."""

    success_probability: float
    ci95: tuple[float, float]
    summary: dict[str, Any]

    @property
    def confusion(self) -> "pd.DataFrame":
        """The chance of each answer (column) for each state (row)."""
        import pandas as pd

        labels = list(self.summary["labels"])
        return pd.DataFrame(self.summary["confusion"], index=labels, columns=labels)


def score(
    measurement: Any,
    *labs: Lab | Sequence[Lab],
    priors: Priors = None,
    setup: Setups = None,
    calibration: Calibrations = None,
) -> Score:
    """The success on the labs' pooled counts of a measurement, or of a result, file or folder.

    `priors` maps labels to priors, or is "equal" or "observed". By default they are those that
    the measurement was made for, and equal if it records none. The labs, `setup`
    and `calibration` are as in `fit`.
    """
    measurement = getattr(measurement, "measurement", measurement)
    if not isinstance(measurement, Measurement):
        measurement = _stored_measurement(Path(measurement).expanduser())
    sources = each_lab(labs, setup, calibration)
    if not sources:
        raise InputError("give at least one counts file")
    tables, labels = load_tables(sources), measurement.labels
    loaded = [table.counts for table in tables.values()]
    kept = measurement.priors if priors is None else None
    weights = _priors(priors, loaded, labels) if kept is None else kept
    estimate = score_counts(loaded, labels, measurement.povm, weights, list(tables))
    summary = score_summary(labels, weights, estimate, tables)
    return Score(estimate.success, estimate.ci95, msgspec.to_builtins(summary))


def score_summary(
    labels: Sequence[str], priors: Array, estimate: Estimate, tables: Mapping[str, Table]
) -> ScoreSummary:
    return ScoreSummary(
        format_version=FORMAT_VERSION,
        success_probability=estimate.success,
        ci95=estimate.ci95,
        labels=list(labels),
        priors=priors.tolist(),
        confusion=estimate.confusion.tolist(),
        conventions={name: table.conventions for name, table in tables.items()},
    )


def _priors(priors: Priors, labs: Sequence[Counts], labels: tuple[str, ...]) -> Array:
    plan = Plan(labels, labs[0].design.dimension, tuple(counts.outline() for counts in labs))
    shots = Counter[str]()
    for counts in labs:
        shots.update(dict(zip(counts.labels, counts.table.sum(axis=1), strict=True)))
    return resolve_priors(priors, plan, np.array([[shots[label]] for label in labels]))


def _stored_measurement(path: Path) -> Measurement:
    """With the priors in its file, or else in the summary of the version 1 fit that it is in."""
    path = path / "measurement.json" if path.is_dir() else path
    measurement, beside = read_measurement(path), path.with_name("summary.json")
    if measurement.priors is None and path.name == "measurement.json" and beside.exists():
        summary = read_document(beside)
        if isinstance(summary, dict) and summary.get("kind") == "fit":
            priors = checked_priors(summary.get("priors"), measurement.labels)
            return replace(measurement, priors=priors)
    return measurement
