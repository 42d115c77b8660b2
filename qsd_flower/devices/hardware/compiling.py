"""The circuits that do best on a backend, under its calibrated noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.draft import Draft, Pair
from qsd_flower.devices.hardware.growing import MAX_QUBITS, Grower
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.optimum import success_probability
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress

MAX_CX = 40
PATIENCE = 5  # CNOTs added in vain before the search ends
WORTHWHILE = 3e-4


def compile_for(
    backend: Any,
    weighted: Array,
    povm: Array,
    *,
    max_cx: int | None = None,
    progress: Progress | None = None,
) -> list[Candidate]:
    """The best circuit found with 0, 1, 2, … CNOTs, until more no longer pay.

    `weighted` (classes, d, d) is prior × state, and `povm` its best measurement, which no circuit
    can beat. Success is predicted after a perfect preparation on the circuit's lowest qubits.
    """
    calibration = calibration_for(backend, weighted.shape[-1], max_cx)
    drafts = drafts_for(calibration, weighted, povm, max_cx, progress)
    return [_candidate(draft, joint, weighted) for draft, joint in drafts]


def calibration_for(backend: Any, dimension: int, max_cx: int | None) -> Calibration:
    qubits = qubits_for(dimension)
    if qubits > MAX_QUBITS:
        raise InputError(f"backend: compiles for at most {MAX_QUBITS} qubits, got {qubits}")
    if max_cx is not None and max_cx < 0:
        raise InputError(f"max_cx: expected 0 or more, got {max_cx}")
    calibration = Calibration(backend)
    if calibration.working < qubits:
        raise InputError(
            f"backend: the states need {qubits} qubits, and {backend.name} has "
            f"{calibration.working} working"
        )
    return calibration


def drafts_for(
    calibration: Calibration,
    weighted: Array,
    povm: Array,
    max_cx: int | None,
    progress: Progress | None,
) -> Iterator[tuple[Draft, Array]]:
    """The best draft of each length, and its P(outcome, class)."""
    deepest = MAX_CX if max_cx is None else max_cx
    optimum = success_probability(povm, weighted)
    grower = Grower(calibration, weighted)
    best, last = 0.0, 0
    for depth, draft in enumerate(grower.best_drafts()):
        native = _along(calibration.directions, draft)
        yield native, grower.joint([native])[0]
        if draft.success > best + WORTHWHILE:
            best = draft.success
            last = depth if best > optimum - WORTHWHILE else min(depth + PATIENCE, deepest)
        if progress:
            progress(depth + 1, last + 1, f"{depth} two-qubit gates")
        if depth >= last:
            break


def circuit_of(draft: Draft, answers: Array, dimension: int) -> Circuit:
    measured, own = tuple(range(draft.qubits)), tuple(answers.tolist())
    return Circuit(qubits_for(dimension), draft.qubits, draft.gates(), measured, own)


def _along(directions: set[Pair], draft: Draft) -> Draft:
    """The draft with every CNOT in one of the physical `directions`."""
    for position, (control, target) in enumerate(draft.pairs):
        if (draft.layout[control], draft.layout[target]) not in directions:
            draft = draft.with_cx_reversed(position)
    return draft


def _candidate(draft: Draft, joint: Array, weighted: Array) -> Candidate:
    """Each outcome answers the class that `joint` (outcomes, classes) favours."""
    classes, size = weighted.shape[:2]
    circuit = circuit_of(draft, joint.argmax(axis=1), size)
    ideal = success_probability(circuit.povm(np.empty((1, 0)), classes, size)[0], weighted)
    noisy = joint.max(axis=1).sum()
    chances = joint.T / np.trace(weighted, axis1=1, axis2=2).real.clip(1e-300)[:, None]
    return Candidate(
        circuit, float(ideal), layout=draft.layout, backend_success=float(noisy), chances=chances
    )
