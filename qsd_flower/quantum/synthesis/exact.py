"""Exact synthesis, for measurements that the search cannot afford or does not reach."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.optimum import nearest_isometry
from qsd_flower.quantum.synthesis.dilation import Dilation

MAX_EXPORT_QUBITS = 9


def isometry_circuit(isometry: Array, answers: Array) -> Circuit:
    """A circuit whose outcome o is row o of `isometry` (outcomes, d), and means `answers[o]`."""
    qubits = max(1, qubits_for(len(answers)))
    if qubits > MAX_EXPORT_QUBITS:
        raise InputError(f"the circuit needs {qubits} qubits; at most {MAX_EXPORT_QUBITS} export")
    padded = tuple(np.pad(answers, (0, 2**qubits - len(answers))).tolist())
    gates = _isometry_gates(isometry, qubits)
    return Circuit(qubits_for(isometry.shape[1]), qubits, gates, tuple(range(qubits)), padded)


def span_circuit(basis: Array, dilation: Dilation) -> Circuit:
    """A circuit that acts as `dilation` on the span of `basis` (d, r), and anyhow outside it.

    A span that fits on fewer qubits is first moved onto the lowest ones, and measured there.
    """
    (size, rank), outcomes = basis.shape, len(dilation.answers)
    data_qubits = qubits_for(size)
    if qubits_for(rank) == data_qubits:
        rows = extended(basis, dilation.rows)
        return isometry_circuit(rows, np.pad(dilation.answers, (0, len(rows) - outcomes)))
    gather = [
        Gate(gate.name, gate.qubits, -gate.angle)
        for gate in reversed(_isometry_gates(basis, data_qubits))
    ]
    inner = isometry_circuit(dilation.rows, dilation.answers)
    qubits = max(data_qubits, inner.qubits)
    answers = np.resize(inner.answers, 2**qubits)
    gates = (*gather, *inner.gates)
    return Circuit(data_qubits, qubits, gates, tuple(range(qubits)), tuple(answers.tolist()))


def extended(basis: Array, rows: Array) -> Array:
    """An isometry (N, d) on the fewest qubits that acts as `rows` (outcomes, r) on `basis`."""
    size, rank = basis.shape
    whole = np.hstack([basis, np.linalg.qr(basis, mode="complete").Q[:, rank:]])
    return completed(rows, qubits_for(max(size, len(rows))))[:, :size] @ dagger(whole)


def completed(isometry: Array, qubits: int) -> Array:
    """A unitary (N, N) whose first columns are `isometry`, padded with zeros."""
    rows = np.pad(isometry.astype(complex), [(0, 2**qubits - len(isometry)), (0, 0)])
    unitary = np.linalg.qr(rows, mode="complete").Q
    unitary[:, : isometry.shape[1]] = nearest_isometry(rows)
    return unitary


def routed(gates: Sequence[Gate], edges: Array) -> tuple[Gate, ...] | None:
    """The same unitary with CNOTs only on `edges` (m, 2), or None if they do not connect it."""
    result: list[Gate] = []
    bridges: dict[tuple[int, ...], list[Gate]] = {}
    for gate in gates:
        if gate.name == "cx" and gate.qubits not in bridges:
            if (path := _path(edges, *gate.qubits)) is None:
                return None
            links = [Gate("cx", link) for link in pairwise(path)]
            # The first sweep adds every qubit of the path to the last; the second, all but one.
            bridges[gate.qubits] = links + links[-2::-1] + links[1:] + links[-2:0:-1]
        result += bridges.get(gate.qubits, [gate])
    return tuple(result)


def _path(edges: Array, start: int, end: int) -> list[int] | None:
    links = [*edges.tolist(), *edges[:, ::-1].tolist()]
    paths, seen = [[start]], {start}
    for path in paths:
        if path[-1] == end:
            return path
        onward = sorted({far for near, far in links if near == path[-1]} - seen)
        seen.update(onward)
        paths += [[*path, far] for far in onward]
    return None


def _isometry_gates(isometry: Array, qubits: int) -> tuple[Gate, ...]:
    """By columns, at about N CNOTs each, or by Shannon's decomposition, at under N²/2 in all."""
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import Isometry
    from qiskit.synthesis import qs_decomposition

    from qsd_flower.quantum.qiskit_circuits import gates_of

    unitary, columns = completed(isometry, qubits), 2 ** qubits_for(isometry.shape[1])
    if 4 * columns > len(unitary):
        return gates_of(qs_decomposition(unitary))
    circuit = QuantumCircuit(qubits)
    circuit.append(Isometry(unitary[:, :columns], 0, 0), range(qubits))
    return gates_of(circuit)
