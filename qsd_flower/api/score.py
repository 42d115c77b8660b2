"""A measurement's success on counts that it was not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.inference.assessment import Priors, assess_povm, resolve_priors
from qsd_flower.inference.counts_file import load_counts
from qsd_flower.inference.holdout import Estimate
from qsd_flower.inference.plan import MAX_LABS, merge
from qsd_flower.inference.summaries import ScoreSummary
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.store.summary import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

Lab = str | Path | Mapping[Any, Any]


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


def score(measurement: Any, *labs: Lab | Sequence[Lab], priors: Priors = None) -> Score:
    """The success on the labs' pooled counts of a measurement, or of a result, file or folder.

    `priors` maps labels to priors, or is "equal" or "observed". By default they are those that
    the measurement was fitted for, and equal if it does not come from a fit.
    """
    measurement = getattr(measurement, "measurement", measurement)
    if not isinstance(measurement, Measurement):
        measurement = _stored_measurement(Path(measurement).expanduser())
    labels, size = measurement.labels, measurement.povm.shape[-1]
    sources = each_lab(labs)
    if not sources:
        raise InputError("give at least one counts file")
    names, loaded = lab_names(sources), [load_counts(source) for source in sources]
    plan = merge([counts.outline() for counts in loaded], names)
    if 2**plan.qubits != size:
        raise InputError(f"the measurement has dimension {size}, the counts {2**plan.qubits}")
    for label in set(plan.labels) - set(labels):
        raise InputError(f"the measurement has no label {label!r}")
    plan = msgspec.structs.replace(plan, labels=labels)
    tables = np.array([counts.over(labels) for counts in loaded])
    if priors is None and measurement.priors is not None:
        weights = measurement.priors
    else:
        weights = resolve_priors(priors, plan, tables.sum(axis=0))
    estimate = assess_povm(plan, tables, measurement.povm, weights, names)
    summary = score_summary(labels, weights, estimate)
    return Score(estimate.success, estimate.ci95, msgspec.to_builtins(summary))


def score_summary(labels: Sequence[str], priors: Array, estimate: Estimate) -> ScoreSummary:
    return ScoreSummary(
        format_version=FORMAT_VERSION,
        success_probability=estimate.success,
        ci95=estimate.ci95,
        labels=list(labels),
        priors=priors.tolist(),
        confusion=estimate.confusion.tolist(),
    )


def each_lab(labs: Sequence[Any]) -> list[Lab]:
    """The labs, whether they were given one by one or in lists."""
    sources = [lab for own in labs for lab in (own if isinstance(own, list | tuple) else [own])]
    if len(sources) > MAX_LABS:
        raise InputError(f"there may be at most {MAX_LABS:,} labs, got {len(sources):,}")
    paths = files_among(sources)
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice; its shots would count as new ones")
    return sources


def files_among(sources: Sequence[Lab]) -> list[Path]:
    return [Path(lab).expanduser().resolve() for lab in sources if isinstance(lab, str | Path)]


def lab_names(sources: Sequence[Lab]) -> list[str]:
    """The files' names where they tell the labs apart."""
    stems = [path.stem for path in files_among(sources)]
    if len(stems) < len(sources):
        return [f"lab-{lab}" for lab in range(len(sources))]
    return stems if len(set(stems)) == len(stems) else list(map(str, sources))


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
