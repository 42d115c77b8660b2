"""A measurement's figures on counts that it was not fitted to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from qsd_flower.api.labs import Calibrations, Lab, Setups, Source, each_lab, load_tables
from qsd_flower.api.measurements import as_measurement
from qsd_flower.arrays import Array
from qsd_flower.config.objectives import is_objective_key, objective_from
from qsd_flower.config.overrides import gather
from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import Priors, resolve_priors, score_counts
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.figures import Estimate
from qsd_flower.inference.plan import Plan
from qsd_flower.inference.readers.outcomes import LABELLED, holds_outcomes, read_outcomes
from qsd_flower.inference.readers.tally import Table
from qsd_flower.inference.summaries import ScoreSummary, TrialSummary, value_fields
from qsd_flower.inference.trials import Verdict, measured_success, verdict
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.export import CircuitFigures
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.objectives.linear import MIN_ERROR, is_min_error
from qsd_flower.quantum.objectives.objective import Objective
from qsd_flower.quantum.stored_objective import encode_objective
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
    def value(self) -> float:
        """The objective's figure."""
        return float(self.summary.get("value", self.success_probability))

    @property
    def value_ci95(self) -> tuple[float, float]:
        low, high = self.summary.get("value_ci95", self.ci95)
        return low, high

    @property
    def limit(self) -> dict[str, Any] | None:
        """Its `title`, `most`, `value` and `ci95`, and whether it `holds`: None if undecided."""
        return self.summary.get("limit")

    @property
    def confusion(self) -> "pd.DataFrame":
        """The chance of each answer (column) for each state (row)."""
        import pandas as pd

        labels, confusion = list(self.summary["labels"]), self.summary["confusion"]
        answers = [*labels, "inconclusive"][: len(confusion[0])]
        return pd.DataFrame(confusion, index=labels, columns=answers)


def score(
    measurement: Any,
    *labs: Lab | Sequence[Lab],
    priors: Priors = None,
    setup: Setups = None,
    calibration: Calibrations = None,
    overrides: Sequence[str] = (),
    config_dir: str | Path | None = None,
    **settings: Any,
) -> Score:
    """The figures on the labs' pooled counts of a measurement, or of a result, file or folder.

    `priors` maps labels to priors, or is "equal" or "observed". By default they are those that
    the measurement was made for, and equal if it records none. The labs, `setup`
    and `calibration` are as in `fit`. So is `objective`, which by default is the measurement's.

    Counts with no basis, such as {label: Qiskit counts}, are from running the measurement's own
    circuit, and are compared with its promise.
    """
    measurement = as_measurement(measurement)
    objective = _objective(measurement, gather(overrides, settings), config_dir)
    sources = each_lab(labs, setup, calibration)
    if not sources:
        raise InputError("give at least one counts file")
    kinds = {holds_outcomes(source.counts) for source in sources}
    if len(kinds) > 1:
        raise InputError("give counts in bases, or the circuit's own outcomes, but not both")
    if kinds.pop():
        return _score_outcomes(measurement, sources, priors, objective)
    tables, labels = load_tables(sources), measurement.labels
    loaded = [table.counts for table in tables.values()]
    kept = measurement.priors if priors is None else None
    weights = _priors(priors, loaded, labels) if kept is None else kept
    estimate = score_counts(loaded, labels, measurement.effects, weights, list(tables), objective)
    summary = score_summary(labels, objective, estimate, tables)
    return Score(estimate.success, estimate.ci95, msgspec.to_builtins(summary))


def _objective(
    measurement: Measurement, values: dict[str, Any], config_dir: str | Path | None
) -> Objective:
    """The measurement's own, with any changed settings, unless another is named."""
    for key in filterfalse(is_objective_key, values):
        raise InputError(f"a score takes only the setting objective, got {key}")
    stored = measurement.asked or measurement.objective
    objective = objective_from(values, config_dir, stored=stored)
    objective.check(len(measurement.labels))
    is_free = objective.is_minimised and not objective.has_inconclusive
    if is_free and measurement.inconclusive is not None:
        raise InputError(f"objective={objective.name} has no cost for an inconclusive answer")
    return objective


def score_summary(
    labels: Sequence[str], objective: Objective, estimate: Estimate, tables: Mapping[str, Table]
) -> ScoreSummary:
    own = value_fields(objective, estimate, labels)
    if not is_min_error(objective):
        own |= {"objective": encode_objective(objective), "value_title": objective.title}
    return ScoreSummary(
        **own,
        format_version=FORMAT_VERSION,
        success_probability=estimate.success,
        ci95=estimate.ci95,
        labels=list(labels),
        priors=estimate.priors.tolist(),
        confusion=estimate.confusion.tolist(),
        conventions={name: table.conventions for name, table in tables.items()},
    )


def _priors(priors: Priors, labs: Sequence[Counts], labels: tuple[str, ...]) -> Array:
    plan = Plan(labels, labs[0].design.dimension, tuple(counts.outline() for counts in labs))
    shots = Counter[str]()
    for counts in labs:
        shots.update(dict(zip(counts.labels, counts.table.sum(axis=1), strict=True)))
    return resolve_priors(priors, plan, np.array([[shots[label]] for label in labels]))


def _score_outcomes(
    measurement: Measurement, sources: Sequence[Source], priors: Priors, objective: Objective
) -> Score:
    export, labels = measurement.stored_export(), measurement.labels
    answer_of = [(*labels, None).index(label) for label in export.outcomes.values()]
    answers = np.zeros((len(labels), max(len(measurement.effects), max(answer_of) + 1)))
    for source in sources:
        if source.setup or source.calibration:
            raise InputError("a circuit's outcomes are scored as they were read, with no setup")
        for label, outcome, count in read_outcomes(
            source.counts, qubits_for(len(answer_of)), LABELLED
        ):
            if label not in labels:
                raise InputError(f"{source.name}: the measurement has no label {label!r}")
            answers[labels.index(label), answer_of[outcome]] += count
    weights = measurement.priors if priors is None else None
    if weights is None:
        weights = resolve_priors(priors, Plan(labels, measurement.povm.shape[-1]), answers)
    for missing in np.flatnonzero(
        ((weights > 0) | (not objective.uses_priors)) & ~answers.any(axis=1)
    ):
        raise InputError(f"there are no shots of {labels[missing]!r}")
    estimate = measured_success(answers, weights, objective)
    summary = TrialSummary(
        **msgspec.structs.asdict(score_summary(labels, objective, estimate, {})),
        shots=float(answers.sum()),
        promise=None,
        verdict=None,
    )
    own_priors, figures = measurement.priors, export.figures
    if figures and own_priors is not None and np.allclose(weights, own_priors):
        summary.promise, summary.verdict = _promise(figures, objective, estimate)
    return Score(estimate.success, estimate.ci95, msgspec.to_builtins(summary))


def _promise(
    figures: CircuitFigures, objective: Objective, estimate: Estimate
) -> tuple[float | None, Verdict | None]:
    """Of the objective's figure. A fit's circuit has a held-out promise only for the success."""
    if objective.title == MIN_ERROR.title:
        return figures.promise, verdict(estimate.figure, figures.promise, figures.ci95)
    promise = figures.value if figures.backend_value is None else figures.backend_value
    if promise is None or figures.title != objective.title or figures.ci95:
        return None, None
    return promise, verdict(estimate.figure, promise, None, is_minimised=objective.is_minimised)
