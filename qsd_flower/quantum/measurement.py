"""A measurement as a POVM and as a circuit, and its two files."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.components import convert
from qsd_flower.errors import InputError
from qsd_flower.files import lower_keys, read_document, read_text, write_json, write_text
from qsd_flower.quantum.ensemble import MAX_STATES, checked_priors, decode_entries, encode_matrix
from qsd_flower.quantum.export import CircuitFigures, Export, bare_export, make_export
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective
from qsd_flower.quantum.stored_objective import decode_objective, encode_objective
from qsd_flower.quantum.synthesis.candidate import Progress
from qsd_flower.quantum.synthesis.goals import circuits_for
from qsd_flower.quantum.synthesis.shortest import dilate

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Measurement:
    """`povm` (classes, d, d) has one element per label.

    `priors` (classes,) and `states` (classes, d, d) are those that it was made for, where they are
    known. Unless its circuit is `built` already, the shortest one is searched for on first use.
    """

    labels: tuple[str, ...]
    povm: Array
    priors: Array | None = None
    states: Array | None = None
    built: Export | None = None
    objective: Objective = field(default_factory=lambda: MIN_ERROR)
    inconclusive: Array | None = None

    @classmethod
    def of(cls, labels: tuple[str, ...], effects: Array, **known: Any) -> "Measurement":
        """From `effects`, of which one beyond the labels' is the inconclusive answer's."""
        rest = effects[len(labels)] if len(effects) > len(labels) else None
        return cls(labels, effects[: len(labels)], inconclusive=rest, **known)

    @property
    def effects(self) -> Array:
        """`povm`, and then `inconclusive` if there is such an answer."""
        return self.povm if self.inconclusive is None else np.array([*self.povm, self.inconclusive])

    @cached_property
    def export(self) -> Export:
        return self.built or self._build()

    @property
    def outcomes(self) -> dict[str, str | None]:
        """The label for each of the circuit's bit strings, in Qiskit's order."""
        return self.export.outcomes

    @property
    def qasm(self) -> str:
        """The circuit. The state goes on its lowest qubits; the others start in |0⟩."""
        return self.export.qasm

    @property
    def circuit(self) -> "QuantumCircuit":
        from qiskit import qasm2

        return qasm2.loads(self.qasm)

    def stored_export(self) -> Export:
        """The circuit that outcomes can have come from."""
        if not self.built and self.states is None:
            raise InputError(
                "this measurement has no `outcomes`, or its .qasm file is not beside it"
            )
        return self.export

    def with_circuit(self, progress: Progress | None = None) -> "Measurement":
        return replace(self, built=self.built or self._build(progress))

    def to_document(self) -> dict[str, Any]:
        document = {"format_version": FORMAT_VERSION, "labels": list(self.labels)}
        known: dict[str, Any] = {} if self.priors is None else {"priors": self.priors.tolist()}
        known |= {
            "objective": encode_objective(self.objective),
            "povm": [*map(encode_matrix, self.povm)],
        }
        if self.inconclusive is not None:
            known["inconclusive"] = encode_matrix(self.inconclusive)
        return document | known

    def save(self, folder: Path, **notes: Any) -> None:
        """Write `measurement.json` with `notes`, and `measurement.qasm` if it is `built`."""
        document = dict(notes)
        if self.built:
            write_text(folder / "measurement.qasm", self.built.qasm)
            document["outcomes"] = self.built.outcomes
            document["circuit"] = msgspec.to_builtins(self.built.figures)
        document |= self.to_document()
        if self.states is not None:
            document["states"] = list(map(encode_matrix, self.states))
        write_json(folder / "measurement.json", document)

    def _build(self, progress: Progress | None = None) -> Export:
        if self.states is None or self.priors is None:
            return bare_export(dilate(self.effects), self.labels)
        found = circuits_for(
            self.objective, self.states, self.priors, self.effects, progress=progress
        )
        return make_export(found[-1], self.labels, self.states)


def read_measurement(path: Path) -> Measurement:
    """With its circuit, if that is beside it. Keys that `save` does not write are notes."""
    document = read_document(path, parse_float=str)  # a label such as 1.10 stays as typed
    try:
        document = lower_keys(document) if isinstance(document, dict) else {}
        measurement = _measurement_in(document)
        built = _export_in(document, measurement.labels, path.with_suffix(".qasm"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return replace(measurement, built=built)


def _export_in(document: dict[str, Any], labels: tuple[str, ...], qasm: Path) -> Export | None:
    if "outcomes" not in document or not qasm.exists():
        return None
    outcomes = convert(document["outcomes"], dict[str, str | None], "outcomes")
    bits = (len(outcomes) - 1).bit_length()
    if list(outcomes) != [f"{index:0{bits}b}" for index in range(2**bits)]:
        raise InputError("`outcomes` must list every bit string, in order")
    if not set(outcomes.values()) <= {*labels, None}:
        raise InputError("`outcomes` must name only the `labels`")
    figures = convert(document.get("circuit"), CircuitFigures | None, "circuit")
    if figures and [(bits, len(row)) for bits, row in figures.likelihoods.items()] != [
        (bits, len(labels)) for bits in outcomes
    ]:
        raise InputError("circuit.likelihoods needs a chance for each outcome and label")
    return Export(read_text(qasm, max_megabytes=256), outcomes, figures)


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
    if document.get("inconclusive") is not None:
        elements.append(decode_entries(document["inconclusive"], axes=2))
        if elements[-1].shape != elements[0].shape:
            raise InputError("`inconclusive` must be a matrix of the POVM's size")
    povm = np.array(elements)
    flaws = [povm.sum(axis=0) - np.eye(len(povm[0])), povm - dagger(povm)]
    if max(*(np.abs(flaw).max() for flaw in flaws), -np.linalg.eigvalsh(povm).min()) > 5e-3:
        raise InputError("POVM elements must be positive and sum to the identity")
    priors, states = document.get("priors"), document.get("states")
    return Measurement.of(
        labels,
        povm,
        priors=None if priors is None else checked_priors(priors, labels),
        states=None if states is None else decode_states(states, povm[: len(labels)].shape),
        objective=decode_objective(document.get("objective")),
    )


def decode_states(matrices: Any, shape: tuple[int, ...]) -> Array:
    listed = matrices if isinstance(matrices, list) and len(matrices) == shape[0] else [[[0]]]
    states = [decode_entries(matrix, axes=2) for matrix in listed]
    if {state.shape for state in states} != {shape[1:]}:
        raise InputError("`states` needs one matrix per label, of the POVM's size")
    return np.array(states)
