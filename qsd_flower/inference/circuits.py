"""The circuit that a fit exports, and its success on shots that it was not fitted to."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import Assessment
from qsd_flower.inference.figures import Estimate
from qsd_flower.inference.holdout import estimate
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.objectives.objective import confusion_of, success_of
from qsd_flower.quantum.optimum import made_positive, success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.exact import isometry_circuit
from qsd_flower.quantum.synthesis.goals import circuits_for
from qsd_flower.quantum.synthesis.merit import merit_of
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
    if not is_min_error(assessment.objective):
        return _for_objective(assessment, progress)
    cross, detection, confusion = assessment.cross, assessment.detection, assessment.confusion
    classes, size = assessment.povm.shape[:2]
    unconstrained = detection.held_out if detection else assessment.held_out
    visible = cross.frame.known_part(cross.weighted)

    def povms(circuits: list[Circuit]) -> Array:
        return np.array([circuit.answer_effects(classes, size, confusion) for circuit in circuits])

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
        if found.success > target - 2 * DEFAULT_LOSS and _is_determined(
            assessment, povms([found.circuit])
        ):
            if found.searched and unconstrained:
                refitted = refit(found.circuit, made_positive(visible[1:])[0], confusion=confusion)
                own = estimate(cross.frame, povms(refitted), cross.folds, assessment.priors)
                return FittedCircuit(found, min(own, unconstrained, key=lambda one: one.success))
            return FittedCircuit(found, unconstrained)
    circuit = _exact_circuit(assessment)
    success = float(success_probability(povms([circuit])[0], cross.weighted[0]))
    return FittedCircuit(Candidate(circuit, success, searched=False), unconstrained)


def unsearched_circuit(assessment: Assessment) -> FittedCircuit:
    """The exact circuit, whose held-out figures are those of the measurement."""
    held_out = (assessment.detection or assessment).held_out
    return _rated(assessment, _exact_circuit(assessment), held_out, searched=False)


def _for_objective(assessment: Assessment, progress: Progress | None) -> FittedCircuit:
    """The shortest circuit, if the limit holds for it on held-out shots, or else the exact one.

    It is scored as each fold's measurement, moved by the circuit's difference from the fitted one.
    """
    cross, solved, priors = assessment.cross, assessment.solved, assessment.priors
    (answers, size, _), asked = assessment.povm.shape, assessment.objective
    if assessment.detection:
        return unsearched_circuit(assessment)
    with suppress(InputError):
        found = circuits_for(
            solved.objective, solved.states[0], priors, assessment.povm, progress=progress
        )[-1]
        effects = found.circuit.answer_effects(answers, size)
        moved = cross.povms[1:] + cross.frame.known_part(effects) - assessment.povm
        own = estimate(cross.frame, moved, cross.folds, priors, asked)
        if _is_determined(assessment, effects) and (own.limit is None or own.limit.holds):
            return _rated(assessment, found.circuit, own, searched=found.searched)
    return unsearched_circuit(assessment)


def _rated(
    assessment: Assessment, circuit: Circuit, held_out: Estimate | None, *, searched: bool
) -> FittedCircuit:
    (answers, size, _), asked, priors = (
        assessment.povm.shape,
        assessment.objective,
        assessment.priors,
    )
    effects = circuit.answer_effects(answers, size, assessment.confusion)
    confusion = confusion_of(effects, assessment.cross.frame.known_part(assessment.states))
    merit = merit_of(asked, priors, confusion)
    success = float(success_of(confusion, priors))
    return FittedCircuit(Candidate(circuit, success, searched, merit=merit), held_out)


def _exact_circuit(assessment: Assessment) -> Circuit:
    if detection := assessment.detection:
        return isometry_circuit(detection.reading.unitaries[0], detection.reading.answers[0])
    return dilate(assessment.povm)


def _is_determined(assessment: Assessment, effects: Array) -> bool:
    unknown = np.linalg.eigvalsh(effects - assessment.cross.frame.known_part(effects))
    priors = assessment.priors
    return bool((np.abs(unknown).max(axis=-1)[..., : len(priors)] @ priors).max() < DEFAULT_LOSS)
