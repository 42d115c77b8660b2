"""The best success that a circuit can reach, at any angles."""

import numpy as np

from qsd_flower.arrays import Array, dagger, keyed_rng
from qsd_flower.quantum.circuit import Circuit, Gate, apply_gate
from qsd_flower.quantum.optimum import success_probability

STARTS = 6
CLOSE = 1e-4  # a circuit this close to the optimum is said to reach it


def best_success(circuit: Circuit, weighted: Array, optimum: float) -> float:
    """Exact for one angle; for more, the best of a few gradient ascents from random starts."""
    if circuit.parameters == 1:  # the success is a sinusoid, which three values fix
        angles = np.array([[0], [np.pi / 2], [np.pi]])
        zero, quarter, half = success_probability(circuit.povm(angles, len(weighted)), weighted)
        middle = (zero + half) / 2
        return float(middle + np.hypot(zero - middle, quarter - middle))

    from scipy.optimize import minimize

    def loss(angles: Array) -> tuple[float, Array]:
        success, gradient = success_and_gradient(circuit, weighted, angles)
        return -success, -gradient

    best = 0.0
    for start in keyed_rng(0, "reach").uniform(0, 2 * np.pi, (STARTS, circuit.parameters)):
        options = {"maxiter": 200, "ftol": 1e-7, "maxcor": 30}
        found = -minimize(loss, start, jac=True, method="L-BFGS-B", options=options).fun
        settled = abs(found - best) < CLOSE
        best = max(best, float(found))
        if settled or best > optimum - CLOSE:
            break
    return best


def success_and_gradient(circuit: Circuit, weighted: Array, angles: Array) -> tuple[float, Array]:
    """The exact success at `angles` (parameters,) and its gradient, by the adjoint method."""
    size = weighted.shape[-1]
    inputs = np.eye(2**circuit.qubits, size, dtype=complex)[..., None]
    isometry = circuit.evolve(inputs, angles[None])[..., 0]
    answers = circuit.answer_of_outcome[circuit.outcome_of_basis_state]
    pulled = (isometry[:, None] @ weighted[answers])[:, 0]
    success = np.trace(dagger(isometry) @ pulled).real
    pair = np.stack([isometry, pulled], axis=1)
    gradient = np.empty(circuit.parameters)
    for gate in reversed(circuit.gates):
        angle = gate.angle if gate.parameter is None else angles[gate.parameter]
        if gate.parameter is not None:  # dR/dθ = R(π) R / 2
            gradient[gate.parameter] = np.vdot(
                pair[:, 1], _turn(gate, pair[:, 0].copy(), np.pi)
            ).real
        pair = _turn(gate, pair, -angle)
    return float(success), gradient


def _turn(gate: Gate, kets: Array, angle: float) -> Array:
    return apply_gate(gate, kets, np.cos(angle / 2), np.sin(angle / 2))
