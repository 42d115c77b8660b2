"""A stored measurement as the best circuit for a budget of gates, or for a backend."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta

from qsd_flower.api.measurements import (
    as_measurement,
    measurement_file,
    personal_notes,
    summary_beside,
)
from qsd_flower.api.objective_words import read_words
from qsd_flower.arrays import Array
from qsd_flower.components import Probability, convert
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.quantum.detector import best_reading
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.export import CircuitFigures, make_export
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.optimum import made_positive, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.goals import circuits_for
from qsd_flower.quantum.synthesis.search import DEFAULT_LOSS
from qsd_flower.store.drafts import Draft, drafting
from qsd_flower.store.folders import MEASUREMENT_FILES, make_folder
from qsd_flower.store.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

COMPILE_FILES = (*MEASUREMENT_FILES, "circuits.csv")
BACKEND_LOSS = 3e-4


@dataclass(frozen=True, eq=False)
class Compilation:
    """`optimum` is the best value of any measurement, on the states that `basis` names."""

    measurement: Measurement
    figures: CircuitFigures
    optimum: float
    basis: str
    rows: list[dict[str, Any]]
    out: Path | None

    @property
    def circuits(self) -> "pd.DataFrame":
        """`circuits.csv`: the best that was found with each number of two-qubit gates."""
        import pandas as pd

        return pd.DataFrame(self.rows)


def compile(
    source: Any,
    *words: str,
    objective: str | Mapping[str, Any] | Objective | None = None,
    config_dir: str | Path | None = None,
    backend: Any = None,
    max_cx: int | None = None,
    loss: float | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Compilation:
    """The circuit for a solve, fit or run: its result, or its folder.

    It has the fewest two-qubit gates within `loss` (0.001) of the optimum, and `max_cx` at most.
    For a `backend`, a Qiskit backend or a snapshot's name, it has the best value under that
    one's calibrated noise; or rather the fewest gates within `loss` (0.0003) of that.
    The objective is the stored one, unless `objective` or `words` change it, as in `solve`.
    Files go to `out`; if that is "", to a new folder under outputs/.
    """
    max_cx = convert(max_cx, Annotated[int, Meta(ge=0)] | None, "max_cx")
    loss = convert(loss, Probability | None, "loss")
    if out:
        Draft(Path(out).expanduser(), "compile").refuse_to_overwrite(COMPILE_FILES)
    source = getattr(source, "out", None) or source
    measurement, basis, confusion = _load(source)
    states, priors = measurement.states, measurement.priors
    assert priors is not None and states is not None
    goal, _ = read_words(words, objective, config_dir, measurement.objective)
    goal.check(len(priors))
    effects = goal.solve(states, priors).effects
    if backend is None:
        found = _for_budget(goal, states, priors, effects, confusion, loss, max_cx, progress)
        chosen = found[-1]
    else:
        from qsd_flower.devices.backend import load_snapshot

        backend, confusion = load_snapshot(backend) if isinstance(backend, str) else backend, None
        scored = _for_backend(backend, goal, states, priors, effects, max_cx, progress)
        enough = max(score for score, _ in scored) - (BACKEND_LOSS if loss is None else loss)
        found = [candidate for _, candidate in scored]
        chosen = next(candidate for score, candidate in scored if score >= enough)
    built = make_export(chosen, measurement.labels, states, confusion=confusion)
    assert built.figures
    built.figures.backend = backend.name if backend else None
    optimum = float(goal.value(confusion_of(effects, states), priors))
    measurement = Measurement.of(
        measurement.labels, effects, priors=priors, states=states, built=built, objective=goal
    )
    result = Compilation(measurement, built.figures, optimum, basis, list(map(_row, found)), None)
    return result if out is None else replace(result, out=_save(result, out))


def _load(source: Any) -> tuple[Measurement, str, Array | None]:
    """With its states; what they are; and the confusion matrix of a fit's detector."""
    measurement, summary = as_measurement(source), {}
    if isinstance(source, str | Path):
        summary = summary_beside(path := measurement_file(source)) or personal_notes(path)
    if measurement.states is None and summary.get("kind") == "run":
        from qsd_flower.config.settings import stored_job

        truth = stored_job(read_document(path.with_name("config.yaml"))).scored_ensemble
        if truth is None or all(
            summary.get(key) is None for key in ("optimal_success", "optimal_value")
        ):
            raise InputError(
                "this run neither declared nor estimated its states; use its measurement.qasm, or "
                "run method=tomography with problem.labels"
            )
        return (
            replace(measurement, priors=truth.priors, states=truth.states),
            "the run's declared states",
            None,
        )
    if measurement.states is None or measurement.priors is None:
        raise InputError("this measurement does not record its states; solve the ensemble again")
    basis = "the estimated states, in sample" if summary else "the stored states"
    if summary.get("missing_bases"):
        basis += ", with 0 for what was not measured"
    detector = summary.get("detector")
    return measurement, basis, np.array(detector["readout"]) if detector else None


def _for_budget(
    objective: Objective,
    states: Array,
    priors: Array,
    effects: Array,
    confusion: Array | None,
    loss: float | None,
    max_cx: int | None,
    progress: Progress | None,
) -> list[Candidate]:
    options: dict[str, Any] = {"loss": DEFAULT_LOSS if loss is None else loss, "max_cx": max_cx}
    if confusion is not None:
        if embed(effects).shape != effects.shape:
            raise InputError("the fit's own circuit is the one for a qudit's calibrated detector")
        options |= {"confusion": confusion, "ancillas": 0}
    if confusion is not None and is_min_error(objective):
        weighted = priors[:, None, None] * states
        reading = best_reading(made_positive(weighted)[0][None], effects[None], confusion)
        target = float(success_probability(reading.povms(len(effects))[0], weighted))
        options |= {"reading": reading, "target": target}
    return circuits_for(objective, states, priors, effects, progress=progress, **options)


def _for_backend(
    backend: Any,
    objective: Objective,
    states: Array,
    priors: Array,
    effects: Array,
    max_cx: int | None,
    progress: Progress | None,
) -> list[tuple[float, Candidate]]:
    """Each circuit with its predicted score, of which higher is better."""
    from qsd_flower.devices.hardware.compiling import compile_for
    from qsd_flower.devices.hardware.objectives import compile_objective

    weighted = priors[:, None, None] * states
    if made_positive(weighted)[1] > DEFAULT_LOSS:
        raise InputError("a backend's circuit needs whole states; measure the missing bases")
    if not is_min_error(objective):
        return compile_objective(
            backend, objective, states, priors, effects, max_cx=max_cx, progress=progress
        )
    found = compile_for(backend, weighted, effects, max_cx=max_cx, progress=progress)
    return [(own.backend_success or 0, own) for own in found]


def _row(candidate: Candidate) -> dict[str, Any]:
    row = {"two_qubit_gates": candidate.two_qubit_gates, "success_probability": candidate.success}
    if candidate.backend_success is not None:
        row["backend_success"] = candidate.backend_success
    if merit := candidate.merit:
        expected = candidate.backend_merit or merit
        row["value"] = merit.value
        if candidate.backend_merit:
            row["backend_value"] = expected.value
        if expected.limit:
            row["limit_value"] = expected.limit.value
        if expected.inconclusive is not None:
            row["inconclusive_probability"] = expected.inconclusive
    return row


def _save(result: Compilation, out: str | Path) -> Path:
    from qsd_flower.reporting.plots.circuits import draw_circuits

    own, figures = result.measurement, {"success_probability": result.optimum}
    if not is_min_error(own.objective):
        assert own.states is not None and own.priors is not None
        success = float(success_of(confusion_of(own.effects, own.states), own.priors))
        figures = {"success_probability": success, "value": result.optimum}
    with drafting(folder := make_folder(out), "compile", COMPILE_FILES) as draft:
        own.save(draft.folder, **figures)
        write_table(draft.folder / "circuits.csv", result.rows)
        draft.deliver()
        draw_circuits(folder / "circuits", result.rows, result.figures, result.optimum)
    return folder
