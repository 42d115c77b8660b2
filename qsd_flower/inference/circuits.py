"""The circuit that a fit exports, and its success on shots that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.assessment import Assessment
from qsd_flower.inference.holdout import Estimate, estimate_success
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.optimum import made_positive, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.exact import isometry_circuit
from qsd_flower.quantum.synthesis.search import DEFAULT_LOSS, refit
from qsd_flower.quantum.synthesis.shortest import dilate, shortest_circuits


@dataclass(frozen=True, eq=False)
class FittedCircuit:
    candidate: Candidate
    held_out: Estimate | None


def fit_circuit(assessment: Assessment, progress: Progress | None = None) -> FittedCircuit:
    """The shortest circuit whose success the counts determine.

    For the held-out figure its angles and answers are fitted again without each fold. Its gates
    were chosen on all shots, which flatters that figure, so it may not exceed that of the
    measurement which the circuit imitates.
    """
    cross, detection, confusion = assessment.cross, assessment.detection, assessment.confusion
    classes, size = assessment.povm.shape[:2]
    unconstrained = detection.held_out if detection else assessment.held_out
    visible = cross.frame.known_part(cross.weighted)

    def povms(circuits: list[Circuit]) -> Array:
        return np.array([circuit.answer_effects(classes, size, confusion) for circuit in circuits])

    def is_determined(effects: Array) -> bool:
        unknown = np.linalg.eigvalsh(effects - cross.frame.known_part(effects))
        return bool((np.abs(unknown).max(axis=-1) @ assessment.priors).max() < DEFAULT_LOSS)

    if detection is None or embed(assessment.povm).shape == assessment.povm.shape:
        target = detection.in_sample if detection else assessment.in_sample
        found = shortest_circuits(
            visible[0],
            assessment.povm,
            target=target,
            confusion=confusion,
            ancillas=0 if detection else None,
            progress=progress,
        )[-1]
        if found.success > target - 2 * DEFAULT_LOSS and is_determined(povms([found.circuit])):
            if found.searched and unconstrained:
                refitted = refit(found.circuit, made_positive(visible[1:])[0], confusion=confusion)
                own = estimate_success(cross.frame, povms(refitted), cross.folds, assessment.priors)
                return FittedCircuit(found, min(own, unconstrained, key=lambda one: one.success))
            return FittedCircuit(found, unconstrained)
    if detection:
        circuit = isometry_circuit(detection.reading.unitaries[0], detection.reading.answers[0])
    else:
        circuit = dilate(assessment.povm)
    success = float(success_probability(povms([circuit])[0], cross.weighted[0]))
    return FittedCircuit(Candidate(circuit, success, searched=False), unconstrained)
