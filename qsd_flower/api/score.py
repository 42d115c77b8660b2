"""A measurement's success on counts that it was not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import named_priors
from qsd_flower.inference.counts_file import load_counts
from qsd_flower.inference.holdout import estimate_success
from qsd_flower.inference.support import describe_missing, known_strings
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.quantum.paulis import expectations
from qsd_flower.store.summary import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

Lab = str | Path | Mapping[Any, Any]
Priors = Mapping[str, Any] | str | None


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
    """The success on the labs' pooled counts of a measurement, or of a result, file or folder."""
    measurement = getattr(measurement, "measurement", measurement)
    if not isinstance(measurement, Measurement):
        path = Path(measurement)
        measurement = read_measurement(path / "measurement.json" if path.is_dir() else path)
    labels, size = measurement.labels, measurement.povm.shape[-1]
    loaded = [load_counts(source) for source in each_lab(labs)]
    if not loaded:
        raise InputError("give at least one counts file")
    for counts in loaded:
        if 2**counts.qubits != size:
            raise InputError(f"the measurement has dimension {size}, the counts {2**counts.qubits}")
        for label in set(counts.labels) - set(labels):
            raise InputError(f"the measurement has no label {label!r}")
    table = np.sum([counts.over(labels) for counts in loaded], axis=0)
    needed = np.abs(expectations(measurement.povm)) > 1e-9
    if (needed & ~known_strings(table)).any():
        raise InputError(f"these counts cannot score it: {describe_missing(table, labels)}")
    weights = named_priors(priors, labels)
    if weights is None:
        weights = table.sum(axis=(1, 2)) / table.sum()
    estimate = estimate_success(measurement.povm[None], table[None], weights)
    summary = score_summary(labels, weights, **vars(estimate))
    return Score(estimate.success, estimate.ci95, summary)


def score_summary(
    labels: Any, priors: Any, success: float, ci95: Any, confusion: Any
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "success_probability": success,
        "ci95": tuple(ci95),
        "labels": list(labels),
        "priors": priors.tolist(),
        "confusion": confusion.tolist(),
    }


def each_lab(labs: Sequence[Any]) -> list[Lab]:
    return [
        lab for given in labs for lab in (given if isinstance(given, list | tuple) else [given])
    ]
