"""An assessment as the measurement that is handed over."""

from pathlib import Path
from typing import Any

from qsd_flower.inference.assessment import Assessment
from qsd_flower.inference.circuits import FittedCircuit, fit_circuit, unsearched_circuit
from qsd_flower.quantum.export import make_export
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.plates import Plates


def measurement_of(
    assessment: Assessment, fitted: FittedCircuit | None, plates: Plates
) -> Measurement:
    """Its states and objective are those that were solved for, so that `compile` keeps to them."""
    labels, solved, asked, built = assessment.labels, assessment.solved, assessment.objective, None
    if fitted:
        states = assessment.cross.frame.known_part(assessment.states)
        built = make_export(
            fitted.candidate, labels, states, confusion=assessment.confusion, plates=plates
        )
        if built.figures and (held_out := fitted.held_out):
            built.figures.held_out, built.figures.ci95 = held_out.success, held_out.ci95
    return Measurement.of(
        labels,
        assessment.povm,
        priors=assessment.priors,
        states=solved.states[0],
        built=built,
        objective=solved.objective,
        asked=None if solved.objective == asked else asked,
    )


def personal_measurement(assessment: Assessment, plates: Plates) -> Measurement:
    """With a circuit for one qubit or a calibrated detector. Others are searched for when used."""
    fitted = None
    if assessment.povm.shape[-1] == 2:
        fitted = fit_circuit(assessment)
    elif assessment.detection:
        fitted = unsearched_circuit(assessment)
    return measurement_of(assessment, fitted, plates)


def save_personal(measurement: Measurement, assessment: Assessment, folder: Path) -> None:
    """No summary is beside it, so its `fit` has what `compile` would read there."""
    notes: dict[str, Any] = {"missing_bases": assessment.missing or None, "detector": None}
    if (confusion := assessment.confusion) is not None:
        notes["detector"] = {"readout": confusion.tolist()}
    folder.mkdir(parents=True)
    measurement.save(folder, fit=notes)
