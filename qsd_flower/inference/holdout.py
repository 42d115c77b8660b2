"""Honest estimates of a measurement's success, from Pauli counts that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.paulis import expectations, measured_strings, outcome_signs

FOLDS = 10
PSEUDO_SHOTS = 2  # per label and basis, so that a few equal outcomes do not claim certainty


@dataclass(frozen=True, eq=False)
class Estimate:
    """`confusion[k, j]` is the chance of answer j for class k.

    Noise can take an estimate outside the possible range; it is then brought back into it.
    """

    success: float
    ci95: tuple[float, float]
    confusion: Array


def training_tables(table: Array, rng: np.random.Generator) -> Array:
    """All of `table`, then all but each of `FOLDS` random parts: (1 + FOLDS, *table.shape)."""
    folds = np.moveaxis(rng.multinomial(table, np.full(FOLDS, 1 / FOLDS)), -1, 0)
    return np.concatenate([table[None], table - folds]).astype(np.uint32)


def held_out_folds(tables: Array) -> Array:
    """The parts that `training_tables` left out: (FOLDS, ...)."""
    return tables[0].astype(float) - tables[1:]


def estimate_success(povms: Array, folds: Array, priors: Array) -> Estimate:
    """Score `povms[f]` (classes, d, d) on `folds[f]` (classes, bases, outcomes).

    Tr(Eρ) = Σ_P Tr(EP) ⟨P⟩ / d is linear in the outcomes, so it needs no state estimate and has
    no bias. Every string P in a POVM must have been measured for every class.
    """
    count, classes, bases, size = folds.shape
    qubits = size.bit_length() - 1
    signs = outcome_signs(qubits).reshape(size**2, -1)
    shots = folds.sum(axis=(0, 3))
    per_shot = 1 / np.maximum(measured_strings(shots, qubits), 1)
    coefficients = expectations(povms) / size
    means = folds.reshape(count, classes, -1) @ signs.T * per_shot
    confusion = np.einsum("fkp,fjp->kj", means, coefficients)
    success = float(priors @ confusion.diagonal())

    worth = (priors[:, None] * coefficients * per_shot @ signs).reshape(count, classes, bases, size)
    frequency = (folds.sum(axis=0) + PSEUDO_SHOTS / size) / (shots[..., None] + PSEUDO_SHOTS)

    def variance(values: Array) -> Array:
        spread = values - (frequency * values).sum(axis=-1, keepdims=True)
        return (shots[..., None] * frequency * spread**2).sum(axis=(1, 2, 3))

    # Each fold also helped to fit the other folds' POVMs; a jackknife adds that covariance.
    total = variance(worth).mean() + (count - 1) * variance(worth - worth.mean(axis=0)).mean()
    margin, possible = 1.96 * float(np.sqrt(total)), min(max(success, 0.0), 1.0)
    if abs(success - possible) > 2 * margin + 1e-9:
        raise InputError(
            f"no quantum states give these counts: the success comes out as {success:.3f}; check "
            "that every lab and basis means the same states by its labels"
        )
    chances = confusion.clip(1e-12)
    interval = max(possible - margin, 0.0), min(possible + margin, 1.0)
    return Estimate(possible, interval, chances / chances.sum(axis=1, keepdims=True))
