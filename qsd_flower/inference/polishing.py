"""The likeliest states of small complete tables: linear inversion, then a few Newton steps."""

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.hermitian import from_coordinates

STEPS = 20
SETTLED = 1e-4  # the log-likelihood that is left to gain before the last step


def polish(design: Design, counts: Array, limits: Array) -> tuple[Array, Array]:
    """Factors A (n, d, d) of σ = AA† for `counts` (n, rows), and which of them did not settle.

    There may be one unknown brightness. At the maximum, the slope S = Σ_r (n_r / m_r − 1) w_r E_r
    has no positive eigenvalue; one above `limits` (n,) for each count leaves a table unsettled.
    """
    count, size, totals = len(counts), design.dimension, counts.sum(axis=1, keepdims=True)
    trials, frequencies = design.trials(counts) / totals, counts / totals
    background = 0 if design.background is None else design.background / totals
    rows = design.probabilities(from_coordinates(np.eye(size**2))).T
    weighted = rows.T * (trials / (frequencies + 1 / totals))[:, None]
    values, vectors = np.linalg.eigh(weighted * trials[:, None] @ rows)
    if (values[:, 0] <= 1e-7 * values[:, -1]).any():
        return np.tile(np.eye(size, dtype=complex), (count, 1, 1)), np.ones(count, bool)
    given = vectors.swapaxes(1, 2) @ weighted @ (frequencies - background)[..., None]
    values, vectors = np.linalg.eigh(from_coordinates((vectors / values[:, None] @ given)[..., 0]))
    factors = vectors * np.sqrt(values.clip(1e-3))[:, None]

    effects, offset = from_coordinates(rows), background / trials.clip(1e-30)
    units = np.eye(2 * size**2).view(complex).reshape(-1, size, size)
    for _ in range(STEPS):
        # Half the derivative of each Tr(E_r σ) in the real and imaginary parts of A.
        half = (effects.reshape(-1, size) @ factors).reshape(count, design.rows, -1).view(float)
        p = (half @ factors.reshape(count, -1).view(float)[..., None])[..., 0].clip(1e-12) + offset
        slope = (frequencies / p - trials)[:, None]
        values, vectors = np.linalg.eigh(from_coordinates((slope @ rows)[:, 0]))
        # |S| in place of −S keeps every step uphill, and changes nothing at the maximum.
        bend = vectors * (np.abs(values) + 1e-9)[:, None] @ dagger(vectors)
        curvature = (bend[:, None] @ units).reshape(count, len(units), -1).view(float)
        curvature += 2 * half.swapaxes(1, 2) * (frequencies / p**2)[:, None] @ half
        gradient = slope @ half
        step = np.linalg.solve(curvature, gradient.swapaxes(1, 2))
        gains = np.abs(gradient @ step)[:, 0, 0] * totals[:, 0]
        step /= np.maximum(1, 2 * np.sqrt(step.swapaxes(1, 2) @ step))
        factors = factors + step.reshape(count, -1).view(complex).reshape(factors.shape)
        if not (unsettled := (gains > SETTLED) | (values[:, -1] > limits)).any():
            break
    return factors, unsettled
