"""A measurement circuit as plain data, and its action on batches of states."""

from functools import cache, cached_property

import msgspec
import numpy as np

from qsd_flower.arrays import Array, dagger


class Gate(msgspec.Struct, frozen=True, omit_defaults=True):
    """`cx`, or a rotation `rx`, `ry` or `rz` by a fixed `angle` or by a trainable `parameter`."""

    name: str
    qubits: tuple[int, ...]
    angle: float = 0.0
    parameter: int | None = None


class Circuit(msgspec.Struct, frozen=True, dict=True):
    """Gates on the state's qubits (the lowest) and on ancillas in |0⟩, then a Z measurement.

    Bit i of an outcome is qubit `measured[i]`, and `answers[outcome]` is the class it stands for.
    Each parameter turns exactly one rotation, which makes the parameter-shift rule exact.
    """

    data_qubits: int
    qubits: int
    gates: tuple[Gate, ...]
    measured: tuple[int, ...]
    answers: tuple[int, ...]

    @cached_property
    def parameters(self) -> int:
        return sum(gate.parameter is not None for gate in self.gates)

    @cached_property
    def is_real(self) -> bool:
        return all(gate.name in ("ry", "cx") for gate in self.gates)

    @cached_property
    def is_ry(self) -> bool:
        """Whether this is the paper's circuit."""
        return self == Circuit(1, 1, (Gate("ry", (0,), parameter=0),), (0,), (0, 1))

    @cached_property
    def outcome_of_basis_state(self) -> Array:
        """Shape (2^qubits,)."""
        index = np.arange(2**self.qubits)
        bits = [(index >> qubit & 1) << place for place, qubit in enumerate(self.measured)]
        return np.sum(bits, axis=0).astype(np.min_scalar_type(len(self.answers) - 1))

    @cached_property
    def answer_of_outcome(self) -> Array:
        return np.array(self.answers, np.min_scalar_type(max(self.answers)))

    def answer(self, outcomes: Array) -> Array:
        """The class that each outcome stands for."""
        return outcomes if self._answers_are_outcomes else self.answer_of_outcome.take(outcomes)

    @cached_property
    def _answers_are_outcomes(self) -> bool:
        return self.answers == tuple(range(len(self.answers)))

    def evolve(self, kets: Array, angles: Array) -> Array:
        """Run the gates on `kets` (2^qubits, ..., n), column i at `angles[i]` of (n, parameters).

        The kets are overwritten. They may be real only if the circuit is.
        """
        half = np.multiply(angles.T, 0.5, dtype=kets.real.dtype, order="C")
        cos, sin = np.cos(half), np.sin(half)
        for gate in self.gates:
            if gate.parameter is None:
                kets = apply_gate(gate, kets, np.cos(gate.angle / 2), np.sin(gate.angle / 2))
            else:
                kets = apply_gate(gate, kets, cos[gate.parameter], sin[gate.parameter])
        return kets

    def povm(self, angles: Array, classes: int, dimension: int | None = None) -> Array:
        """E_k = ⟨0|U† Π_k U|0⟩ on the data qubits: (n, parameters) → (n, classes, d, d).

        A qudit has only their lowest `dimension` basis states.
        """
        inputs = np.eye(
            2**self.qubits,
            dimension or 2**self.data_qubits,
            dtype=float if self.is_real else complex,
        )
        isometry = self.evolve(np.repeat(inputs[..., None], len(angles), axis=-1), angles)
        answers = self.answer_of_outcome[self.outcome_of_basis_state]
        blocks = [isometry[answers == answer] for answer in range(classes)]
        if self.qubits > 2:
            stacks = [np.moveaxis(block, -1, 0).copy() for block in blocks]
            return np.stack([dagger(stack) @ stack for stack in stacks], axis=1)
        # For tiny matrices, arithmetic along the batch axis is far quicker than matmul.
        elements = [(block.conj()[:, :, None] * block[:, None]).sum(axis=0) for block in blocks]
        return np.moveaxis(np.array(elements), -1, 0)

    def at(self, angles: Array) -> "Circuit":
        """With its parameters fixed at `angles` (parameters,)."""
        gates = [
            gate
            if gate.parameter is None
            else Gate(gate.name, gate.qubits, float(angles[gate.parameter]))
            for gate in self.gates
        ]
        return msgspec.structs.replace(self, gates=tuple(gates))

    def outcome_effects(self, dimension: int, confusion: Array | None = None) -> Array:
        """Of a circuit with no parameters: (outcomes, d, d).

        With a `confusion` matrix, outcome i is read as j with the chance [i, j].
        """
        each = msgspec.structs.replace(self, answers=tuple(range(len(self.answers))))
        effects = each.povm(np.empty((1, 0)), len(self.answers), dimension)[0]
        if confusion is not None:
            effects[: len(confusion)] = np.tensordot(confusion.T, effects[: len(confusion)], 1)
        return effects

    def answer_effects(self, classes: int, dimension: int, confusion: Array | None = None) -> Array:
        """Their sums for each answer: (classes, d, d)."""
        effects = self.outcome_effects(dimension, confusion)
        return np.tensordot(np.eye(classes)[:, list(self.answers)], effects, 1)

    def to_qasm(self, angles: Array) -> str:
        """OpenQASM 2 at `angles` (parameters,)."""
        head = ["OPENQASM 2.0;", 'include "qelib1.inc";']
        return self._qasm(head, [f"{angle:.16f}" for angle in angles])

    def to_template(self) -> str:
        """OpenQASM 3, with the inputs angle_0, angle_1, …."""
        names = [f"angle_{index}" for index in range(self.parameters)]
        head = ["OPENQASM 3.0;", 'include "stdgates.inc";']
        return self._qasm([*head, *(f"input float[64] {name};" for name in names)], names)

    def _qasm(self, head: list[str], angles: list[str]) -> str:
        lines = [*head, f"qreg q[{self.qubits}];", f"creg c[{len(self.measured)}];"]
        for gate in self.gates:
            angle = f"{gate.angle:.16f}" if gate.parameter is None else angles[gate.parameter]
            name = "cx" if gate.name == "cx" else f"{gate.name}({angle})"
            lines.append(f"{name} {','.join(f'q[{qubit}]' for qubit in gate.qubits)};")
        lines += [f"measure q[{qubit}] -> c[{bit}];" for bit, qubit in enumerate(self.measured)]
        return "\n".join(lines) + "\n"


def apply_gate(gate: Gate, kets: Array, cos: Array, sin: Array) -> Array:
    """Apply a gate along axis 0 of C-ordered `kets`, given cos and sin of half its angle."""
    if gate.name == "cx":
        return kets[_cx_permutation(len(kets), *gate.qubits)]
    split = kets.reshape(-1, 2, 2 ** gate.qubits[0], *kets.shape[1:])
    zero, one = split[:, 0], split[:, 1]
    if gate.name == "rz":
        phase = cos + 1j * sin
        zero *= phase.conj()
        one *= phase
        return kets
    up, down = (-sin, sin) if gate.name == "ry" else (-1j * sin,) * 2
    from_zero = down * zero
    zero *= cos
    zero += up * one
    one *= cos
    one += from_zero
    return kets


@cache
def _cx_permutation(size: int, control: int, target: int) -> Array:
    index = np.arange(size)
    return index ^ ((index >> control & 1) << target)
