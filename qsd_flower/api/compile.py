"""A stored measurement as the best circuit for a budget of gates, or for a backend."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta

from qsd_flower.api.measurements import as_measurement, measurement_file, summary_beside
from qsd_flower.arrays import Array
from qsd_flower.components import Probability, convert
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.quantum.detector import best_reading
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.export import CircuitFigures, make_export
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.optimum import made_positive, optimal_povm, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.search import DEFAULT_LOSS
from qsd_flower.quantum.synthesis.shortest import shortest_circuits
from qsd_flower.store.drafts import Draft, drafting
from qsd_flower.store.folders import MEASUREMENT_FILES, make_folder
from qsd_flower.store.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

COMPILE_FILES = (*MEASUREMENT_FILES, "circuits.csv")
BACKEND_LOSS = 3e-4


@dataclass(frozen=True, eq=False)
class Compilation:
    """`optimum` is the best of any measurement, on the states that `basis` names."""

    measurement: Measurement
    figures: CircuitFigures
    optimum: float
    basis: str
    rows: list[dict[str, Any]]
    out: Path | None

    @property
    def circuits(self) -> "pd.DataFrame":
        """`circuits.csv`: the best success that was found with each number of two-qubit gates."""
        import pandas as pd

        return pd.DataFrame(self.rows)


def compile(
    source: Any,
    *,
    backend: Any = None,
    max_cx: int | None = None,
    loss: float | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Compilation:
    """The circuit for a solve, fit or run: its result, or its folder.

    It has the fewest two-qubit gates within `loss` (0.001) of the optimum, and `max_cx` at most.
    For a `backend`, a Qiskit backend or a snapshot's name, it has the highest success under that
    one's calibrated noise; or rather the fewest gates within `loss` (0.0003) of that.
    Files go to `out`; if that is "", to a new folder under outputs/.
    """
    max_cx = convert(max_cx, Annotated[int, Meta(ge=0)] | None, "max_cx")
    loss = convert(loss, Probability | None, "loss")
    if out:
        Draft(Path(out).expanduser(), "compile").refuse_to_overwrite(COMPILE_FILES)
    source = getattr(source, "out", None) or source
    measurement, basis, confusion = _load(source)
    assert measurement.priors is not None and measurement.states is not None
    weighted = measurement.priors[:, None, None] * measurement.states
    positive, added = made_positive(weighted)
    povm = optimal_povm(positive)
    if backend is None:
        found = _for_budget(weighted, povm, confusion, loss, max_cx, progress)
        chosen = found[-1]
    else:
        from qsd_flower.devices.backend import load_snapshot
        from qsd_flower.devices.hardware.compiling import compile_for

        if added > DEFAULT_LOSS:
            raise InputError("a backend's circuit needs whole states; measure the missing bases")
        backend, confusion = load_snapshot(backend) if isinstance(backend, str) else backend, None
        found = compile_for(backend, weighted, povm, max_cx=max_cx, progress=progress)
        highest = max(own.backend_success or 0 for own in found)
        chosen = next(
            own
            for own in found
            if (own.backend_success or 0) >= highest - (BACKEND_LOSS if loss is None else loss)
        )
    built = make_export(chosen, measurement.labels, measurement.states, confusion=confusion)
    assert built.figures
    built.figures.backend = backend.name if backend else None
    optimum = float(success_probability(povm, weighted))
    measurement = replace(measurement, povm=povm, built=built)
    result = Compilation(measurement, built.figures, optimum, basis, list(map(_row, found)), None)
    return result if out is None else replace(result, out=_save(result, out))


def _load(source: Any) -> tuple[Measurement, str, Array | None]:
    """With its states; what they are; and the confusion matrix of a fit's detector."""
    measurement, summary = as_measurement(source), {}
    if isinstance(source, str | Path):
        summary = summary_beside(path := measurement_file(source))
    if measurement.states is None and summary.get("kind") == "run":
        from qsd_flower.config.settings import stored_job

        truth = stored_job(read_document(path.with_name("config.yaml"))).scored_ensemble
        if truth is None or summary["optimal_success"] is None:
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
    weighted: Array,
    povm: Array,
    confusion: Array | None,
    loss: float | None,
    max_cx: int | None,
    progress: Progress | None,
) -> list[Candidate]:
    options: dict[str, Any] = {"loss": DEFAULT_LOSS if loss is None else loss, "max_cx": max_cx}
    if confusion is not None:
        if embed(povm).shape != povm.shape:
            raise InputError("the fit's own circuit is the one for a qudit's calibrated detector")
        reading = best_reading(made_positive(weighted)[0][None], povm[None], confusion)
        target = float(success_probability(reading.povms(len(povm))[0], weighted))
        options |= {"confusion": confusion, "ancillas": 0, "target": target}
    return shortest_circuits(weighted, povm, progress=progress, **options)


def _row(candidate: Candidate) -> dict[str, Any]:
    row = {"two_qubit_gates": candidate.two_qubit_gates, "success_probability": candidate.success}
    if candidate.backend_success is not None:
        row["backend_success"] = candidate.backend_success
    return row


def _save(result: Compilation, out: str | Path) -> Path:
    from qsd_flower.reporting.plots.circuits import draw_circuits

    with drafting(folder := make_folder(out), "compile", COMPILE_FILES) as draft:
        result.measurement.save(draft.folder, success_probability=result.optimum)
        write_table(draft.folder / "circuits.csv", result.rows)
        draft.deliver()
        draw_circuits(folder / "circuits", result.rows, result.figures, result.optimum)
    return folder
