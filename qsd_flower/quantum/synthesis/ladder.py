"""Batches of circuits in the form that the search turns: CZs, each followed by two local gates."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.circuit import Circuit, Gate, apply_gate


@dataclass(frozen=True, eq=False)
class Ladders:
    """n circuits with the same number of CZs, on `pairs` (n, rungs, 2) of qubits.

    `turns` (n, qubits + 2 rungs, 2, 2) are in SU(2): one on each qubit at the start, then one on
    each qubit of a pair after its CZ.
    """

    pairs: Array
    turns: Array

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: Array | slice) -> "Ladders":
        return Ladders(self.pairs[which], self.turns[which])

    @property
    def rungs(self) -> int:
        return self.pairs.shape[1]

    @property
    def qubits(self) -> int:
        return self.turns.shape[1] - 2 * self.rungs

    @property
    def wires(self) -> Array:
        """The qubit of each turn: (n, turns)."""
        first = np.broadcast_to(np.arange(self.qubits), (len(self), self.qubits))
        return np.concatenate([first, self.pairs.reshape(len(self), -1)], axis=1)

    def prefixes(self) -> Array:
        """The unitary after the first turns, and after each rung: (rungs + 1, n, N, N)."""
        count, qubits, size = len(self), self.qubits, 2**self.qubits
        result = np.empty((self.rungs + 1, count, size, size), self.turns.dtype)
        first = self.turns[:, 0]
        for qubit in range(1, qubits):
            first = _kron(self.turns[:, qubit], first)
        result[0] = first
        if self.rungs:
            small = _kron(self.turns[:, qubits::2], self.turns[:, qubits + 1 :: 2])
            small[..., 3] *= -1
            places = _places(qubits)[self.pairs[..., 0], self.pairs[..., 1]]
            places += size**2 * np.arange(count * self.rungs).reshape(count, -1, 1, 1, 1)
            dense = np.zeros((count, self.rungs, size, size), small.dtype)
            dense.ravel()[places] = small[:, :, None]
            for rung in range(self.rungs):
                np.matmul(dense[:, rung], result[rung], out=result[rung + 1])
        return result

    def with_rung(self, place: int, pair: Array, turns: Array) -> "Ladders":
        """A CZ on `pair` (2,) and then `turns` (2, 2, 2), before rung `place`."""
        at = self.qubits + 2 * place
        return Ladders(
            np.insert(self.pairs, place, pair, axis=1),
            np.insert(self.turns, [at, at], turns, axis=1),
        )

    def without_rung(self, place: int, instead: Array) -> "Ladders":
        """One ladder, with a CZ replaced by each of m pairs of local gates (m, 2, 2, 2)."""
        at, wires = self.qubits + 2 * place, self.wires[0]
        turns = np.repeat(self.turns, len(instead), axis=0)
        for side in range(2):
            last = np.flatnonzero(wires[:at] == wires[at + side])[-1]
            turns[:, last] = turns[:, at + side] @ instead[:, side] @ turns[:, last]
        pairs = np.repeat(np.delete(self.pairs, place, axis=1), len(instead), axis=0)
        return Ladders(pairs, np.delete(turns, [at, at + 1], axis=1))


def joined(parts: list[Ladders]) -> Ladders:
    return Ladders(
        np.concatenate([part.pairs for part in parts]),
        np.concatenate([part.turns for part in parts]),
    )


def turn(vectors: Array) -> Array:
    """w − i(xX + yY + zZ), normalised, for each (w, x, y, z): (..., 4) → (..., 2, 2)."""
    units = np.array([[1, 0, 0, 1], [0, -1j, -1j, 0], [0, -1, 1, 0], [-1j, 0, 0, 1j]])
    unit = vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return (unit.reshape(-1, 4) @ units).reshape(*vectors.shape[:-1], 2, 2)


def product(left: Array, right: Array) -> Array:
    """Of stacks of 2×2 matrices, for which `@` is slow."""
    return left[..., :1] * right[..., :1, :] + left[..., 1:] * right[..., 1:, :]


def to_circuit(ladder: Ladders, answers: Array, data_qubits: int) -> Circuit:
    """One ladder as rotations and CNOTs, with `answers` (N,) for its basis states.

    CZ is Ry(π/2), CX, Ry(−π/2) on the target. Each turn is Rz, Ry and a last Rz, which commutes
    with the CZ into the next turn, or into the measurement, where it does nothing.
    """
    pending, gates = list(ladder.turns[0, : ladder.qubits]), []

    def flush(qubit: int, extra: float = 0.0) -> Array:
        top, bottom = pending[qubit][:, 0]
        first, last = -np.angle(top) - np.angle(bottom), np.angle(bottom) - np.angle(top)
        tilt = 2 * np.arctan2(abs(bottom), abs(top)) + extra
        gates.extend([Gate("rz", (qubit,), float(first)), Gate("ry", (qubit,), float(tilt))])
        return _rotation("rz", last) @ _rotation("ry", -extra)

    after = ladder.turns[0, ladder.qubits :].reshape(-1, 2, 2, 2)
    for (control, target), turns in zip(ladder.pairs[0].tolist(), after, strict=True):
        pending[control] = turns[0] @ flush(control)
        pending[target] = turns[1] @ flush(target, np.pi / 2)
        gates.append(Gate("cx", (control, target)))
    measured = tuple(range(ladder.qubits))
    for qubit in measured:
        flush(qubit)
    return Circuit(data_qubits, ladder.qubits, tuple(gates), measured, tuple(answers.tolist()))


def from_circuit(circuit: Circuit) -> Ladders:
    """The one ladder that acts as a circuit of fixed angles does."""
    turns = [np.eye(2, dtype=complex)] * circuit.qubits
    latest, pairs = list(range(circuit.qubits)), []
    for gate in circuit.gates:
        at = latest[gate.qubits[-1]]
        if gate.name != "cx":
            turns[at] = _rotation(gate.name, gate.angle) @ turns[at]
            continue
        turns[at] = _rotation("ry", -np.pi / 2) @ turns[at]
        latest[gate.qubits[0]], latest[gate.qubits[1]] = len(turns), len(turns) + 1
        turns += [np.eye(2, dtype=complex), _rotation("ry", np.pi / 2)]
        pairs.append(gate.qubits)
    return Ladders(np.array(pairs, int).reshape(1, -1, 2), np.array(turns)[None])


def _rotation(name: str, angle: float) -> Array:
    identity = np.eye(2, dtype=complex)
    return apply_gate(Gate(name, (0,)), identity, np.cos(angle / 2), np.sin(angle / 2))


def _kron(high: Array, low: Array) -> Array:
    size = high.shape[-1] * low.shape[-1]
    outer = high[..., :, None, :, None] * low[..., None, :, None, :]
    return outer.reshape(*high.shape[:-2], size, size)


@cache
def _places(qubits: int) -> Array:
    """Where a 4×4 gate on each pair lies in a flat N×N matrix: (qubits, qubits, N/4, 4, 4)."""
    size = 2**qubits
    index, result = np.arange(size), np.zeros((qubits, qubits, size // 4, 4, 4), int)
    for high, low in np.argwhere(1 - np.eye(qubits)):
        others = index[index & (1 << high | 1 << low) == 0]
        rows = others[:, None] + [0, 1 << low, 1 << high, 1 << high | 1 << low]
        result[high, low] = rows[:, :, None] * size + rows[:, None]
    return result
