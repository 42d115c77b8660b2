"""A measurement as a POVM and as a circuit, and its two files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.errors import InputError
from qsd_flower.files import lower_keys, read_document, write_json, write_text
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.ensemble import MAX_STATES, checked_priors, decode_entries, encode_matrix
from qsd_flower.quantum.optimum import nearest_isometry

FORMAT_VERSION = 1
MAX_EXPORT_QUBITS = 9
NEGLIGIBLE_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Measurement:
    """`povm` (classes, d, d) has one element per label. `trained` is its circuit and angles.

    `priors` (classes,) are those that it was made for, where they are known.
    """

    labels: tuple[str, ...]
    povm: Array
    trained: tuple[Circuit, Array] | None = None
    priors: Array | None = None

    @cached_property
    def _circuit_and_angles(self) -> tuple[Circuit, Array]:
        return self.trained or (dilate(self.povm), np.empty(0))

    @property
    def outcomes(self) -> dict[str, str]:
        """The label for each of the circuit's bit strings, in Qiskit's order."""
        circuit, _ = self._circuit_and_angles
        bits = len(circuit.measured)
        return {f"{index:0{bits}b}": self.labels[k] for index, k in enumerate(circuit.answers)}

    @property
    def qasm(self) -> str:
        """The circuit. The state goes on its lowest qubits; the others start in |0⟩."""
        circuit, angles = self._circuit_and_angles
        return circuit.to_qasm(angles)

    def to_document(self) -> dict[str, Any]:
        povm = [encode_matrix(element) for element in self.povm]
        known = {} if self.priors is None else {"priors": self.priors.tolist()}
        return {
            "format_version": FORMAT_VERSION,
            "labels": list(self.labels),
            **known,
            "povm": povm,
        }

    def save(self, folder: Path, **notes: Any) -> None:
        """Write `measurement.qasm` and `measurement.json`, the latter with `notes`."""
        write_text(folder / "measurement.qasm", self.qasm)
        document = {**notes, "outcomes": self.outcomes, **self.to_document()}
        write_json(folder / "measurement.json", document)


def read_measurement(path: Path) -> Measurement:
    """Keys beside `labels`, `priors` and `povm` are notes, and do not change the measurement."""
    document = read_document(path, parse_float=str)  # a label such as 1.10 stays as typed
    try:
        return _measurement_in(lower_keys(document) if isinstance(document, dict) else {})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _measurement_in(document: dict[str, Any]) -> Measurement:
    names, matrices = document.get("labels"), document.get("povm")
    if not isinstance(names, list) or not isinstance(matrices, list):
        raise InputError("a measurement has the lists `labels` and `povm`")
    if any(isinstance(name, bool) or not isinstance(name, str | int) for name in names):
        raise InputError("`labels` must be text; put each in quotes")
    if len(matrices) > MAX_STATES:
        raise InputError(f"`povm` has at most {MAX_STATES} matrices, got {len(matrices)}")
    labels = tuple(map(str, names))
    elements = [decode_entries(matrix, axes=2) for matrix in matrices]
    if not len(set(labels)) == len(labels) == len(elements) or len(set(map(len, elements))) != 1:
        raise InputError("`povm` needs one matrix per distinct label, all of one size")
    povm = np.array(elements)
    flaws = [povm.sum(axis=0) - np.eye(len(povm[0])), povm - dagger(povm)]
    if max(*(np.abs(flaw).max() for flaw in flaws), -np.linalg.eigvalsh(povm).min()) > 5e-3:
        raise InputError("POVM elements must be positive and sum to the identity")
    priors = document.get("priors")
    return Measurement(
        labels, povm, priors=None if priors is None else checked_priors(priors, labels)
    )


def dilate(povm: Array) -> Circuit:
    """A circuit for `povm` (classes, d, d), by Naimark's theorem.

    Each rank-one part |v⟩⟨v| of an element gets its own outcome, so the rows ⟨v| form the
    isometry, and a projective measurement needs no ancilla.
    """
    values, vectors = np.linalg.eigh(povm)
    answers, parts = np.nonzero(values > NEGLIGIBLE_WEIGHT)
    rows = np.sqrt(values[answers, parts, None]) * vectors[answers, :, parts].conj()
    return isometry_circuit(rows, answers)


def isometry_circuit(isometry: Array, answers: Array) -> Circuit:
    """A circuit whose outcome o is row o of `isometry` (outcomes, d), and means `answers[o]`."""
    from qiskit.synthesis import qs_decomposition

    from qsd_flower.quantum.qiskit_circuits import gates_of

    size, qubits = isometry.shape[1], qubits_for(len(answers))
    if qubits > MAX_EXPORT_QUBITS:
        raise InputError(f"the circuit needs {qubits} qubits; at most {MAX_EXPORT_QUBITS} export")
    rows = np.pad(isometry.astype(complex), [(0, 2**qubits - len(answers)), (0, 0)])
    unitary = np.linalg.qr(rows, mode="complete").Q
    unitary[:, :size] = nearest_isometry(rows)
    gates = gates_of(qs_decomposition(unitary))
    padded = tuple(np.pad(answers, (0, 2**qubits - len(answers))).tolist())
    return Circuit(qubits_for(size), qubits, gates, tuple(range(qubits)), padded)
