"""The map F(A) = Σ_r w_r Tr(E_r A) E_r of each label: its range, and its inverse there."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.hermitian import coordinates, from_coordinates
from qsd_flower.quantum.paulis import expectations, from_expectations
from qsd_flower.quantum.products import Products

DENSE_DIMENSION = 16  # above it, products are never multiplied out
ZERO = 1e-12  # an eigenvalue, against the largest
GRADIENT_STEPS = 3000
SWEEPS = 30
TOO_UNEVEN = (
    f"above dimension {DENSE_DIMENSION}, these settings are too uneven to tell what they "
    "determine; measure the same ones for every label, about equally often"
)


class FrameMap(ABC):
    """`ranks` (labels,) are the dimensions of the ranges; only upper bounds unless `is_exact`."""

    ranks: Array
    is_exact = True

    @abstractmethod
    def solve(self, operators: Array) -> Array:
        """An X with F(X) = A, for A in the range: (labels or 1, n, d, d) → (labels, n, d, d)."""

    @abstractmethod
    def project(self, operators: Array) -> Array:
        """On each label's range: (n, d, d) → (labels, n, d, d)."""

    @abstractmethod
    def project_on_all(self, operators: Array) -> Array:
        """On the intersection of the labels' ranges: (n, d, d) → (n, d, d)."""


def frame_map(design: Design, weights: Array) -> FrameMap:
    """The cheapest exact form of F, for `weights` (labels, rows)."""
    size = design.dimension
    if size & (size - 1) == 0:
        probe = np.sqrt(np.arange(1, size**2 + 1) / size**2)
        operators = from_expectations(np.array([[np.ones(size**2), probe]]))
        values, probed = expectations(design.gram(weights, operators)).swapaxes(0, 1)
        noise = ZERO / 10 * np.abs(values).max(axis=1, keepdims=True)
        if (np.abs(probed - values * probe) <= noise).all():
            return _Diagonal(values)
    if size <= DENSE_DIMENSION or all(len(own.factors) == 1 for own in design.families):
        return _Dense(design, weights)
    return _Iterative(design, weights)


class _Diagonal(FrameMap):
    """Whole Pauli bases make F diagonal over the Pauli strings, with `values` (labels, d²)."""

    def __init__(self, values: Array) -> None:
        self._known = values > ZERO * np.abs(values).max(axis=1, keepdims=True)
        self._inverse = self._known / np.where(self._known, values, 1)
        self.ranks = self._known.sum(axis=1)

    def solve(self, operators: Array) -> Array:
        return from_expectations(expectations(operators) * self._inverse[:, None])

    def project(self, operators: Array) -> Array:
        return from_expectations(expectations(operators) * self._known[:, None])

    def project_on_all(self, operators: Array) -> Array:
        return from_expectations(expectations(operators) * self._known.all(axis=0))


class _Dense(FrameMap):
    """F by its eigenvalues (rank,) and eigenvectors (d², rank), for each label."""

    def __init__(self, design: Design, weights: Array) -> None:
        effects = np.concatenate([_effect_coordinates(own) for own in design.families])
        self._spectra: list[tuple[Array, Array]] = []
        seen: dict[bytes, tuple[Array, Array]] = {}
        for own in design.by_effect(weights):
            scale = max(own.max(), 1e-300)
            if (key := (own / scale).tobytes()) not in seen:
                seen[key] = _spectrum(effects[own > 0] * np.sqrt(own[own > 0, None] / scale))
            self._spectra.append((seen[key][0] * scale, seen[key][1]))
        self.ranks = np.array([len(values) for values, _ in self._spectra])

    def solve(self, operators: Array) -> Array:
        given = np.broadcast_to(operators, (len(self.ranks), *operators.shape[1:]))
        pairs = zip(coordinates(given), self._spectra, strict=True)
        return from_coordinates(np.array([(own @ v / values) @ v.T for own, (values, v) in pairs]))

    def project(self, operators: Array) -> Array:
        given = coordinates(operators)
        return from_coordinates(np.array([given @ v @ v.T for _, v in self._spectra]))

    def project_on_all(self, operators: Array) -> Array:
        return from_coordinates(coordinates(operators) @ self._common @ self._common.T)

    @cached_property
    def _common(self) -> Array:
        """An orthonormal basis (d², m) of the intersection of the ranges."""
        common, *others = sorted((v for _, v in self._spectra), key=lambda v: v.shape[1])
        for vectors in others:
            overlap = vectors.T @ common
            values, within = np.linalg.eigh(overlap.T @ overlap)
            common = common @ within[:, values > 1 - 1e-8]
        return common


class _Iterative(FrameMap):
    """Conjugate gradients, helped by the product of maps, one for each factor, that is nearest F.

    That product has the eigenoperators `_basis` and the eigenvalues `_values` (d²,).
    """

    def __init__(self, design: Design, weights: Array) -> None:
        self._design, self._weights, self._measured = design, weights, 1.0 * (weights > 0)
        ends = np.cumsum([own.count for own in design.families])
        shares = design.by_effect(weights / weights.sum(axis=1, keepdims=True).clip(1e-300))
        family, own = max(
            zip(design.families, np.split(shares, ends[:-1], axis=1), strict=True),
            key=lambda pair: (len(pair[0].factors) > 1, pair[1].sum()),
        )
        grid = own.sum(axis=0).reshape([len(factor) for factor in family.factors])
        margins = [np.moveaxis(grid, i, 0).reshape(n, -1).sum(1) for i, n in enumerate(grid.shape)]
        maps = zip(map(coordinates, family.factors), margins, strict=True)
        spectra = [np.linalg.eigh(rows.T * margin @ rows) for rows, margin in maps]
        known = [values > ZERO * values[-1] for values, _ in spectra]
        self._basis = Products([from_coordinates(vectors.T) for _, vectors in spectra])
        filled = [
            np.where(k, values, values[-1] or 1)
            for k, (values, _) in zip(known, spectra, strict=True)
        ]
        self._values = reduce(np.kron, filled)
        # Where just the products of some effects of each factor were measured, so is the range.
        self._known: Array | None = None
        product = reduce(np.kron, [margin > 0 for margin in margins])
        if ((own > 0) == product).all() and np.count_nonzero(shares) == np.count_nonzero(own):
            self._known = reduce(np.kron, known)
            self.ranks = np.full(len(weights), np.count_nonzero(self._known))
            return
        full = design.dimension**2
        probe = from_coordinates(np.random.default_rng(0).normal(size=(1, 1, full)))
        found = self._solved(self._measured, design.gram(self._measured, probe), 1e-11, self._eased)
        complete = np.abs(found - probe).max(axis=(1, 2, 3)) < 1e-4
        self.ranks = np.where(complete, full, self._measured.sum(axis=1).clip(0, full - 1))
        self.is_exact = bool(complete.all())

    def solve(self, operators: Array) -> Array:
        given = np.broadcast_to(operators, (len(self.ranks), *operators.shape[1:]))
        return self._solved(self._weights, given, 1e-7, self._eased)

    def project(self, operators: Array) -> Array:
        return np.array([self._projected(label, operators) for label in range(len(self.ranks))])

    def project_on_all(self, operators: Array) -> Array:
        labels = {own.tobytes(): label for label, own in enumerate(self._measured)}.values()
        for _ in range(SWEEPS):
            before = operators
            for label in labels:
                operators = self._projected(label, operators)
            if len(labels) == 1 or np.abs(operators - before).max() < 1e-9:
                return operators
        raise InputError(TOO_UNEVEN)

    def _projected(self, label: int, operators: Array) -> Array:
        if self.ranks[label] == self._design.dimension**2:
            return operators
        if self._known is not None:
            return self._basis.combine(self._basis.traces(operators) * self._known)
        # With no preconditioner, the steps never leave the range.
        measured = self._measured[label, None]
        return self._solved(measured, self._design.gram(measured, operators[None]), 1e-12, np.copy)[
            0
        ]

    def _eased(self, operators: Array) -> Array:
        return self._basis.combine(self._basis.traces(operators) / self._values)

    def _solved(
        self, weights: Array, given: Array, tolerance: float, ease: Callable[[Array], Array]
    ) -> Array:
        """The X (labels, n, d, d) with F(X) = `given`, to a relative `tolerance`."""
        solution, residual = np.zeros(given.shape, complex), given.astype(complex)
        goal = tolerance**2 * _dot(residual, residual).max(axis=1, keepdims=True)
        direction = ease(residual)
        size = _dot(residual, direction)
        for _ in range(GRADIENT_STEPS):
            if not (active := _dot(residual, residual) > goal).any():
                return solution
            image = self._design.gram(weights, direction)
            step = active * size / np.where(active, _dot(direction, image), 1)
            solution += step * direction
            residual -= step * image
            eased = ease(residual)
            size, last = _dot(residual, eased), size
            direction = eased + active * size / np.where(active, last, 1) * direction
        raise InputError(TOO_UNEVEN)


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("lnij,lnij->ln", left.conj(), right).real[..., None, None]


def _effect_coordinates(family: Products) -> Array:
    """(effects, d²)."""
    if len(family.factors) == 1:
        return coordinates(family.factors[0])
    return family.traces(from_coordinates(np.eye(family.dimension**2))).T


def _spectrum(rows: Array) -> tuple[Array, Array]:
    """The nonzero eigenvalues of RᵀR, and their vectors, for R (rows, d²)."""
    if 2 * len(rows) < rows.shape[1]:
        vectors, roots, _ = np.linalg.svd(rows.T, full_matrices=False)
        values = roots**2
    else:
        values, vectors = np.linalg.eigh(rows.T @ rows)
    known = values > ZERO * values.max(initial=0)
    return values[known], vectors[:, known]
