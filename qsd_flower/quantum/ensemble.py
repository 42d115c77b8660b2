"""Labelled states with priors, and the checks that they are physical."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array, dagger
from qsd_flower.errors import InputError

MAX_DIMENSION = 64
MAX_STATES = 128
ROUNDING = 5e-4  # the error of a number that was rounded to three digits
Copies = Annotated[int, Meta(ge=1, le=10_000)]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`states` (classes, d, d) are density matrices, and `priors` (classes,) sum to 1."""

    labels: tuple[str, ...]
    priors: Array
    states: Array

    @property
    def dimension(self) -> int:
        return self.states.shape[-1]

    @property
    def weighted(self) -> Array:
        """π_k ρ_k, of shape (classes, d, d)."""
        return self.priors[:, None, None] * self.states

    def copies(self, count: int) -> "Ensemble":
        """ρ ⊗ … ⊗ ρ for each state. Pure ones that would be too large are written in their span."""
        if count == 1:
            return self
        if count * np.log(self.dimension) <= np.log(MAX_DIMENSION + 0.5):
            states = np.array([reduce(np.kron, [state] * count) for state in self.states])
            return Ensemble(self.labels, self.priors, states)
        values, vectors = np.linalg.eigh(self.states)
        if values[:, -1].min() < 1 - 1e-12 or len(self.labels) > MAX_DIMENSION:
            raise InputError(
                f"copies: {count} of dimension {self.dimension} pass the limit of {MAX_DIMENSION}; "
                f"only up to {MAX_DIMENSION} pure states can have more"
            )
        kets = vectors[..., -1]
        values, vectors = np.linalg.eigh((kets @ dagger(kets)) ** count)
        kets = vectors * np.sqrt(values.clip(0))
        return Ensemble(self.labels, self.priors, np.array([*map(density_of_ket, kets)]))

    def to_entries(self) -> list[dict[str, Any]]:
        """The `states` list of an ensemble file."""
        return [
            {"name": label, "prior": float(prior), "density": encode_matrix(state)}
            for label, prior, state in zip(self.labels, self.priors, self.states, strict=True)
        ]


def encode_matrix(matrix: Array) -> list[list[float | str]]:
    """Rows of numbers, with complex entries as strings such as "0.5-0.5j"."""
    return [
        [f"{entry.real}{entry.imag:+}j" if entry.imag else entry.real for entry in row]
        for row in matrix.tolist()
    ]


def decode_entries(entries: Any, axes: int) -> Array:
    """A vector (one axis) or a square matrix (two) of numbers and complex strings."""

    def decode(item: Any, depth: int) -> Any:
        if depth:
            if not isinstance(item, list | tuple | np.ndarray):
                raise InputError(f"expected a list, got {item!r:.40}")
            if not 2 <= len(item) <= MAX_DIMENSION:
                raise InputError(f"the dimension must be 2 to {MAX_DIMENSION}, got {len(item)}")
            if len(item) != len(entries):
                raise InputError("the matrix is not square")
            return [decode(inner, depth - 1) for inner in item]
        if isinstance(item, list | dict):
            raise InputError('an entry must be a number or a string such as "0.5-0.5j", got a list')
        try:
            number = complex(str(item).replace(" ", "").replace("−", "-").replace("i", "j"))
        except ValueError:
            number = complex("nan")
        if not abs(number) < 1e6:
            raise InputError(f'an entry must be a number such as 0.5 or "0.5-0.5j", got {item!r}')
        return number

    return np.array(decode(entries, axes))


def check_qubits(qubits: int) -> None:
    if not 1 <= qubits <= np.log2(MAX_DIMENSION):
        raise InputError(
            f"the dimension must be at least 2 and at most {MAX_DIMENSION}, got {qubits} qubits"
        )


def density_of_ket(ket: Array) -> Array:
    norm = np.linalg.norm(ket)
    if abs(norm - 1) > 2 * ROUNDING * np.sqrt(2 * len(ket)):
        raise InputError(f"a ket must have norm 1, got {norm:.4g}")
    return np.outer(ket, ket.conj()) / norm**2


def checked_density(matrix: Array) -> Array:
    """The state that `matrix` is, up to rounding. An exact state is returned unchanged."""
    tolerance = 2 * ROUNDING * len(matrix)
    if np.abs(matrix - dagger(matrix)).max() > 4 * ROUNDING:
        raise InputError("a density matrix must be Hermitian")
    values, vectors = np.linalg.eigh(matrix := (matrix + dagger(matrix)) / 2)
    if abs(values.sum() - 1) > tolerance:
        raise InputError(f"a density matrix must have trace 1, got {values.sum():.4g}")
    if values[0] < -4 * ROUNDING * np.sqrt(len(matrix)):
        raise InputError(f"a density matrix has no negative eigenvalue, got {values[0]:.4g}")
    if values[0] > -1e-12 and abs(values.sum() - 1) < 1e-12:
        return matrix
    values = values.clip(0)
    repaired = (vectors * (values / values.sum())) @ dagger(vectors)
    return (repaired + dagger(repaired)) / 2


def checked_priors(priors: Any, labels: Sequence[str]) -> Array:
    """Priors that sum to 1 up to rounding, normalised; equal ones if none is given.

    They are a list in the order of `labels`, or a mapping by label.
    """
    if isinstance(priors, Mapping):
        if len(priors) != len(priors := {str(label): prior for label, prior in priors.items()}):
            raise InputError("priors: a label is repeated")
        for label in priors.keys() - set(labels):
            raise InputError(f"priors: no label {label!r}; there are {', '.join(labels):.200}")
        priors = [priors.get(label) for label in labels]
    priors = np.atleast_1d(np.array(priors, object))
    if len(priors) != len(labels):
        raise InputError(f"expected {len(labels)} priors, one per state, got {len(priors)}")
    if all(prior is None for prior in priors):
        return np.full(len(labels), 1 / len(labels))
    values = np.empty(len(labels))
    for index, (label, prior) in enumerate(zip(labels, priors, strict=True)):
        if prior is None:
            raise InputError(f"state {label!r} has no prior; give one for every state or for none")
        try:
            numerator, _, denominator = str(prior).partition("/")
            values[index] = float(numerator) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            values[index] = np.nan
        if not 0 <= values[index] <= 1:
            raise InputError(f"state {label!r}: a prior must be from 0 to 1, got {prior!r:.40}")
    total = values.sum()
    if abs(total - 1) > 2 * ROUNDING * len(labels):
        listing = ", ".join(
            f"{label} {prior:g}" for label, prior in zip(labels, values, strict=True)
        )
        raise InputError(f"priors must sum to 1, got {total:.4g} ({listing:.200})")
    return values if abs(total - 1) < 1e-12 else values / total
