"""From a circuit's outcomes to labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qsd_flower.api.measurements import as_measurement
from qsd_flower.errors import InputError
from qsd_flower.inference.readers.outcomes import UNLABELLED, read_outcomes
from qsd_flower.inference.trials import posteriors

if TYPE_CHECKING:
    import pandas as pd


def classify(measurement: Any, shots: Any) -> "pd.DataFrame":
    """For each outcome in `shots`, the circuit's `label`, and each label's posterior probability.

    An inconclusive outcome has no `label` and no `posterior`, but has those of the labels.

    `shots` is a file or DataFrame with the column `outcome`, Qiskit's counts, or a list of
    outcomes. `measurement` is as in `score`.
    """
    import pandas as pd

    return pd.DataFrame(classified_rows(measurement, shots))


def classified_rows(measurement: Any, shots: Any) -> list[dict[str, Any]]:
    own = as_measurement(measurement)
    export = own.stored_export()
    if export.figures is None or own.priors is None:
        raise InputError(
            "this measurement records no likelihoods; `compile` it, and run that circuit"
        )
    table = posteriors(np.array(list(export.figures.likelihoods.values())), own.priors).round(6)
    known = []
    for (bits, label), row in zip(export.outcomes.items(), table.tolist(), strict=True):
        chances: dict[str | None, float | None] = {
            name: None if np.isnan(p) else p for name, p in zip(own.labels, row, strict=True)
        }
        each = {f"p({name})": chance for name, chance in chances.items()}
        known.append((bits, {"label": label, "posterior": chances.get(label), **each}))
    rows = read_outcomes(shots, len(known[0][0]), UNLABELLED)
    return [
        {
            "outcome": known[outcome][0],
            "count": count if count % 1 else int(count),
            **known[outcome][1],
        }
        for _, outcome, count in rows
    ]
