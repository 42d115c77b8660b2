"""A backend's calibration as channels, read as IBM's offline snapshots read it when they run.

A gate depolarises and then relaxes for its duration, and the two make up its reported error. A
readout flips 0 and 1 with their own reported chances, or else both with its error. A qubit that
waits is left alone.
"""

from functools import cache, reduce
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware import transfer
from qsd_flower.errors import InputError

ENTANGLERS = ("cx", "cz", "ecr")  # each is one CNOT, up to rotations
PULSES = {"sx": 2, "u": 1, "u3": 1, "r": 1, "rx": 1, "ry": 1}  # how many make any rotation
CX = transfer.of_unitary(np.eye(4)[[0, 1, 3, 2]])  # the control is the higher digit
HADAMARDS = transfer.of_unitary(np.kron(*[np.array([[1, 1], [1, -1]])] * 2) / 2)


class Calibration:
    """By physical qubit: `readout` (n,) is the error, and `shrink` (n,) what a rotation leaves
    of a Bloch vector. `cx_error` (n, n) is by control and target. Errors are infinite where
    nothing works. A CNOT that is not among `directions` stands for the opposite one, in Hadamards.
    """

    def __init__(self, backend: Any) -> None:
        target: Any = getattr(backend, "target", None)
        self._target = target
        name = getattr(backend, "name", repr(backend))
        reported = _reported(target, "measure")
        if not reported:
            raise InputError(f"backend: {name} has no calibration to compile for")
        size = target.num_qubits
        self.readout, self.shrink = np.full(size, np.inf), np.ones(size)
        pulse = next((gate for gate in PULSES if _reported(target, gate)), None)
        pulses = _reported(target, pulse) if pulse else {}
        for qubits, measure in reported.items():
            if measure.error < 0.5 and (pulse is None or qubits in pulses):
                self.readout[qubits] = measure.error
                if pulse:
                    kept = (np.trace(self._noise(qubits, pulses[qubits])) - 1) / 3
                    self.shrink[qubits] = kept ** PULSES[pulse]
        self._leaning = np.zeros(
            size
        )  # how much likelier a 1 is read as 0 than the reverse, halved
        for qubit, (up, down) in _flip_chances(backend, size).items():
            if np.isfinite(self.readout[qubit]):
                self.readout[qubit], self._leaning[qubit] = (up + down) / 2, (down - up) / 2
        self.working = int(np.isfinite(self.readout).sum())

        self._cx: dict[tuple[int, int], Array] = {}
        self.cx_error = np.full((size, size), np.inf)
        self.directions: set[tuple[int, int]] = set()
        gates = [(gate, *entry) for gate in ENTANGLERS for entry in _reported(target, gate).items()]
        # One direction of each coupling: the best, to which the transpiler would turn the other.
        for gate, pair, properties in sorted(gates, key=lambda g: (g[2].error, g[2].duration or 0)):
            if pair not in self._cx:
                frame = _frame(gate)
                noisy = frame @ self._noise(pair, properties) @ frame.T @ CX
                swapped = noisy.reshape(4, 4, 4, 4).transpose(1, 0, 3, 2).reshape(16, 16)
                self._add(pair[0], pair[1], noisy)
                self._add(pair[1], pair[0], HADAMARDS @ swapped @ HADAMARDS)
                self.directions.add(pair)

    def cx(self, control: int, target: int, *, twirled: bool) -> Array:
        """The transfer matrix (16, 16) of a CNOT, with the noise of a rotation on each input.

        Noise that is `twirled` has the same error, but is alike in every basis.
        """
        if not twirled:
            return self._cx[control, target]
        return CX * np.array([1, *[1 - 16 / 15 * self.cx_error[control, target]] * 15])

    def effects(self, qubits: Array) -> Array:
        """Reading 0 and 1 after a noisy rotation, in the Pauli basis: (...) → (..., 2, 4)."""
        contrast = (1 - 2 * self.readout[qubits]) * self.shrink[qubits]
        effects = np.zeros((*qubits.shape, 2, 4))
        effects[..., 0] = 0.5 + self._leaning[qubits][..., None] * [1, -1]
        effects[..., 3] = contrast[..., None] * [0.5, -0.5]
        return effects

    def _add(self, control: int, target: int, noisy: Array) -> None:
        high, low = (np.array([1, *[self.shrink[qubit]] * 3]) for qubit in (control, target))
        noisy = noisy * np.outer(high, low).ravel()
        self._cx[control, target] = noisy
        self.cx_error[control, target] = 1 - np.vdot(CX, noisy) / 16

    def _noise(self, qubits: tuple[int, ...], gate: Any) -> Array:
        """The transfer matrix (4^k, 4^k) that follows a gate on k `qubits`, the first highest."""
        noise = reduce(np.kron, [self._relaxation(qubit, gate.duration or 0) for qubit in qubits])
        size = 2 ** len(qubits)
        trace = size**2 - size * (size + 1) * gate.error  # of any channel with that error
        noise[:, 1:] *= np.clip((trace - 1) / max(np.trace(noise) - 1, 1e-12), 0, 1)
        return noise

    def _relaxation(self, qubit: int, duration: float) -> Array:
        known = self._target.qubit_properties and self._target.qubit_properties[qubit]
        t1, t2 = (getattr(known, time, None) or np.inf for time in ("t1", "t2"))
        along, across = np.exp(-duration / t1), np.exp(-duration / min(t2, 2 * t1))
        matrix = np.diag([1, across, across, along])
        matrix[3, 0] = 1 - along
        return matrix


def _flip_chances(backend: Any, size: int) -> dict[int, tuple[float, float]]:
    """By qubit, of reading 1 for 0 and 0 for 1. IBM reports these beside the target."""
    properties = backend.properties() if callable(getattr(backend, "properties", None)) else None
    known = [properties.qubit_property(qubit) for qubit in range(size)] if properties else []
    return {
        qubit: (own["prob_meas1_prep0"][0], own["prob_meas0_prep1"][0])
        for qubit, own in enumerate(known)
        if {"prob_meas1_prep0", "prob_meas0_prep1"} <= own.keys()
    }


def _reported(target: Any, name: str) -> dict[Any, Any]:
    """The properties of an instruction, by its qubits, wherever it is calibrated and works."""
    if target is None or name not in target:
        return {}
    return {
        qubits: properties
        for qubits, properties in target[name].items()
        if qubits and properties and properties.error is not None and properties.error < 1
    }


@cache
def _frame(entangler: str) -> Array:
    """The transfer matrix (16, 16) of the rotations that follow `entangler` in Qiskit's CNOT."""
    from qiskit import QuantumCircuit, transpile
    from qiskit.quantum_info import Operator

    cnot, after = QuantumCircuit(2), QuantumCircuit(2)
    cnot.cx(1, 0)
    for step in transpile(cnot, basis_gates=[entangler, "u"], optimization_level=0):
        if step.name == entangler:
            after.clear()
        else:
            after.append(step)
    return transfer.of_unitary(Operator(after).data)
