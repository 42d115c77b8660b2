"""Two states of one qubit: the Helstrom axis, the distance from it and the shot-noise bound."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.ensemble import Ensemble

NEGLIGIBLE = 1e-9


def bloch_vector(operator: Array) -> Array:
    """(Tr Xρ, Tr Yρ, Tr Zρ): (..., 2, 2) → (..., 3)."""
    coherence = 2 * operator[..., 1, 0]
    height = operator[..., 0, 0] - operator[..., 1, 1]
    return np.stack([coherence.real, coherence.imag, height.real], axis=-1)


def helstrom_vector(ensemble: Ensemble) -> Array | None:
    """d = π_A a − π_B b; None unless these are two qubit states that have a best axis."""
    if ensemble.states.shape != (2, 2, 2):
        return None
    vector = bloch_vector(ensemble.weighted[0] - ensemble.weighted[1])
    return vector if np.linalg.norm(vector) > NEGLIGIBLE else None


def lies_in_ry_plane(vector: Array) -> bool:
    return bool(abs(vector[1]) < NEGLIGIBLE)


def ry_angle(x: Array, z: Array) -> Array:
    """The θ at which RY(θ) and a Z measurement read the axis (x, 0, z) ∝ (−sin θ, 0, cos θ)."""
    return np.arctan2(-x, z) % (2 * np.pi)


def angular_distance(axes: Array, target: Array) -> Array:
    """The angle between each of `axes` (..., 3) and `target` (..., 3).

    A measurement that always gives one answer has no axis; it counts as π/2, like a random one.
    """
    across, along = np.linalg.norm(np.cross(axes, target), axis=-1), np.vecdot(axes, target)
    return np.where(
        across + np.abs(along) > NEGLIGIBLE * np.linalg.norm(target, axis=-1),
        np.arctan2(across, along),
        np.pi / 2,
    )


def shot_noise_bound(ensemble: Ensemble, vector: Array, shots: Array) -> Array:
    """The least mean distance of an unbiased estimate of the Helstrom angle.

    √(2/π) · √(Σ_k π_k² (1 − (r_k·m)²) / n_k) / |d|, with d the Helstrom `vector`, m the unit
    vector across it in RY's plane and n_k the `shots` (classes, repeats). Returns (repeats,),
    capped at the π/2 of a blind guess.
    """
    length = np.linalg.norm(vector)
    across = np.array([vector[2], 0, -vector[0]]) / length
    per_shot = ensemble.priors**2 * (1 - (bloch_vector(ensemble.states) @ across) ** 2).clip(0)
    variance = per_shot @ (1 / np.maximum(shots, NEGLIGIBLE))
    return np.minimum(np.sqrt(2 / np.pi * variance) / length, np.pi / 2)
