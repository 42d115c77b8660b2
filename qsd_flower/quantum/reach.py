"""The angles at which a circuit does best on given states, and the success that it reaches."""

import numpy as np

from qsd_flower.arrays import Array, chunks, keyed_rng
from qsd_flower.quantum.ascent import ascend
from qsd_flower.quantum.circuit import Circuit, apply_gate
from qsd_flower.quantum.optimum import success_probability

STARTS = 6
CLOSE = 1e-4  # a circuit this close to the optimum is said to reach it
ENTRIES_AT_ONCE = 1 << 17
THREE_ANGLES = np.array([[0], [np.pi / 2], [np.pi]])


def sinusoid(values: Array) -> tuple[Array, Array, Array]:
    """(a, b, φ) of the a + b cos(θ − φ) that has these `values` (3, ...) at `THREE_ANGLES`."""
    zero, quarter, half = values
    middle = (zero + half) / 2
    cos, sin = zero - middle, quarter - middle
    return middle, np.hypot(cos, sin), np.arctan2(sin, cos)


def best_success(circuit: Circuit, weighted: Array) -> float:
    """Exact for one angle; for more, the best of a few ascents from random starts."""
    starts = keyed_rng(0, "reach").uniform(0, 2 * np.pi, (STARTS, 1, circuit.parameters))
    return float(best_angles(circuit, weighted[None], starts, tolerance=CLOSE)[1][0])


def best_angles(
    circuit: Circuit, weighted: Array, starts: Array, *, tolerance: float
) -> tuple[Array, Array]:
    """For each problem in `weighted` (n, classes, d, d), the best ascent from its `starts`.

    `starts` is (tries, n, parameters). Returns the angles (n, parameters) and their success (n,).
    """
    tries, count, parameters = starts.shape
    if parameters == 1:
        povms = circuit.povm(THREE_ANGLES, *weighted.shape[1:3])
        middle, swing, phase = sinusoid(success_probability(povms[:, None], weighted))
        return phase[:, None], middle + swing

    angles, values = np.empty((count, parameters)), np.empty(count)
    size = tries * 2**circuit.qubits * weighted.shape[-1] ** 2
    for part in chunks(count, size, 16 * ENTRIES_AT_ONCE):
        problems = weighted[part].real if circuit.is_real else weighted[part]

        def success(points: Array, which: Array, problems: Array = problems) -> tuple[Array, Array]:
            return success_and_gradient(circuit, problems[which % len(problems)], points)

        found, reached = ascend(success, np.concatenate(starts[:, part]), tolerance=tolerance)
        best = reached.reshape(tries, -1).argmax(axis=0) * len(problems) + np.arange(len(problems))
        angles[part], values[part] = found[best], reached[best]
    return angles, values


def success_and_gradient(circuit: Circuit, weighted: Array, angles: Array) -> tuple[Array, Array]:
    """The exact success (n,) and its gradient (n, parameters), by the adjoint method.

    `weighted` is (n, classes, d, d), and may be real only if the circuit is.
    """
    inputs = np.eye(2**circuit.qubits, weighted.shape[-1], dtype=weighted.dtype)
    isometry = circuit.evolve(np.repeat(inputs[..., None], len(angles), axis=-1), angles)
    answers = circuit.answer_of_outcome[circuit.outcome_of_basis_state]
    pair = np.stack([isometry, isometry], axis=1)  # V, and each of its rows times its answer's σ
    for answer in range(weighted.shape[1]):
        rows = np.moveaxis(isometry[answers == answer], -1, 0) @ weighted[:, answer]
        pair[answers == answer, 1] = np.moveaxis(rows, 0, -1)
    success, gradient = _overlap(pair[:, 1], isometry), np.empty(angles.shape)
    cos, sin = np.cos(angles.T / 2), np.sin(angles.T / 2)
    for gate in reversed(circuit.gates):
        if gate.parameter is None:
            pair = apply_gate(gate, pair, np.cos(gate.angle / 2), -np.sin(gate.angle / 2))
            continue
        half_turned = apply_gate(gate, pair[:, 0].copy(), np.zeros(()), np.ones(()))
        gradient[:, gate.parameter] = _overlap(pair[:, 1], half_turned)  # dR/dθ = R(π) R / 2
        pair = apply_gate(gate, pair, cos[gate.parameter], -sin[gate.parameter])
    return success, gradient


def _overlap(left: Array, right: Array) -> Array:
    return np.einsum("ijn,ijn->n", left.conj(), right).real
