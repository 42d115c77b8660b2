"""A circuit in training, with its place on a backend."""

from dataclasses import dataclass, replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware import transfer
from qsd_flower.quantum.circuit import Gate

Pair = tuple[int, int]  # control, target


@dataclass(frozen=True, eq=False)
class Draft:
    """A CNOT on each of `pairs`, and `rotations` (2 pairs + qubits, 4) as quaternions.

    These turn the control and the target before each CNOT, and then each qubit before it is read.
    `stakes` (qubits,) is how much the readout of each counted when `layout` was chosen.
    """

    pairs: tuple[Pair, ...]
    rotations: Array
    stakes: Array
    layout: tuple[int, ...] = ()
    success: float = 0.0

    @property
    def qubits(self) -> int:
        return len(self.stakes)

    @property
    def turned(self) -> list[int]:
        """The qubit of each rotation."""
        return [*(qubit for pair in self.pairs for qubit in pair), *range(self.qubits)]

    @property
    def in_runs(self) -> list[bool]:
        """Whether each CNOT directly follows or precedes another on the same two qubits."""
        flags, latest = [False] * len(self.pairs), [-1] * self.qubits
        for index, (control, target) in enumerate(self.pairs):
            if latest[control] == latest[target] >= 0:
                flags[index] = flags[latest[control]] = True
            latest[control] = latest[target] = index
        return flags

    def with_ancilla(self) -> "Draft":
        rotations = np.vstack([self.rotations, transfer.NO_ROTATION])
        return replace(self, rotations=rotations, stakes=np.append(self.stakes, 1))

    def with_cx(self, pair: Pair, position: int, offsets: Array) -> "Draft":
        """One more CNOT, in the basis of the next rotation on each qubit plus `offsets` (2, 4).

        At the end and with no offsets, it only permutes the outcomes.
        """
        rotations = self.rotations / np.linalg.norm(self.rotations, axis=1, keepdims=True)
        following = [self.turned.index(qubit, 2 * position) for qubit in pair]
        bases = rotations[following] + offsets
        bases /= np.linalg.norm(bases, axis=1, keepdims=True)
        rotations[following] = transfer.product(rotations[following], bases * transfer.INVERSE)
        pairs = (*self.pairs[:position], pair, *self.pairs[position:])
        return replace(self, pairs=pairs, rotations=np.insert(rotations, 2 * position, bases, 0))

    def with_cx_reversed(self, position: int) -> "Draft":
        """The same unitary, with Hadamards around a CNOT that points the other way."""
        pair, rotations = self.pairs[position][::-1], self.rotations.copy()
        before = [2 * position, 2 * position + 1]
        after = [self.turned.index(qubit, 2 * position + 2) for qubit in pair]
        rotations[before] = transfer.product(transfer.HADAMARD, rotations[before[::-1]])
        rotations[after] = transfer.product(rotations[after], transfer.HADAMARD)
        pairs = (*self.pairs[:position], pair, *self.pairs[position + 1 :])
        return replace(self, pairs=pairs, rotations=rotations)

    def with_reading_flipped(self, qubit: int) -> "Draft":
        """With 0 and 1 exchanged just before `qubit` is read."""
        rotations, last = self.rotations.copy(), 2 * len(self.pairs) + qubit
        rotations[last] = transfer.product(np.array([0.0, 1, 0, 0]), rotations[last])
        return replace(self, rotations=rotations)

    def gates(self) -> tuple[Gate, ...]:
        gates = []
        for index, qubit in enumerate(self.turned):
            gates += transfer.euler_gates(self.rotations[index], qubit)
            if index % 2 and index < 2 * len(self.pairs):
                gates.append(Gate("cx", self.pairs[index // 2]))
        return tuple(gates)
