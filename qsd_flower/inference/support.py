"""What the measured rows determine, and the best measurement within that."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.designs import Design, projector_rows
from qsd_flower.quantum.optimum import optimal_povm
from qsd_flower.quantum.paulis import expectations, from_expectations


class Frame:
    """The map F(A) = Σ_r w_r Tr(E_r A) E_r of each label, for `counts` (labels, rows).

    The counts determine Tr(Aρ) for just the A in its range. It is held by its eigenvalues and
    eigenvectors over the Pauli strings; whole Pauli bases make it diagonal, and need no vectors.
    """

    def __init__(self, design: Design, counts: Array) -> None:
        self.design, self.trials = design, design.trials(counts)
        strings = design.dimension**2
        probe = np.sqrt(np.arange(1, strings + 1) / strings)
        values, probed = self._applied(np.array([np.ones(strings), probe])).swapaxes(0, 1)
        noise = 1e-13 * np.abs(values).max(axis=1, keepdims=True)
        self._vectors = None
        if (np.abs(probed - values * probe) > noise).any():
            values, self._vectors = np.linalg.eigh(self._applied(np.eye(strings)))
        self._known = values > 10 * noise
        self._inverse = self._known / np.where(self._known, values, 1)

    def worth(self, operators: Array) -> Array:
        """What one count adds to the least-squares estimate of Tr(Aρ), which has no bias.

        That is Tr(E_r F⁻¹(A)), with each label's F: (labels or 1, n, d, d) → (labels, n, rows).
        """
        values, inverse = expectations(operators), self._inverse[:, None]
        if self._vectors is None:
            return self.design.probabilities(from_expectations(values * inverse))
        solved = (values @ self._vectors * inverse) @ self._vectors.swapaxes(1, 2)
        return self.design.probabilities(from_expectations(solved))

    def known_part(self, operators: Array) -> Array:
        """The projection of each of (..., d, d) on what is determined for every label."""
        values = expectations(operators)
        if self._vectors is None:
            return from_expectations(values * self._known.all(axis=0))
        return from_expectations(values @ self._common @ self._common.T)

    def determines(self, operators: Array) -> bool:
        """Whether Tr(Aρ) is determined for every label, and each A in (..., d, d)."""
        return bool(np.abs(self.known_part(operators) - operators).max() < 1e-7)

    @property
    def is_informative(self) -> bool:
        """Whether the states' traces are determined, and something more."""
        shared = self._known.all(axis=0).sum() if self._vectors is None else self._common.shape[1]
        return shared > 1 and self.determines(np.eye(self.design.dimension))

    @cached_property
    def _common(self) -> Array:
        """An orthonormal basis (strings, m) of the intersection of the labels' ranges."""
        assert self._vectors is not None
        unknown = self._vectors * ~self._known[:, None]
        values, vectors = np.linalg.eigh((unknown @ unknown.swapaxes(1, 2)).sum(axis=0))
        return vectors[:, values < 1e-8]

    def _applied(self, values: Array) -> Array:
        """F in Pauli coordinates: (n, strings) → (labels, n, strings)."""
        return expectations(self.design.gram(self.trials, from_expectations(values)[None]))


def best_supported_povm(weighted: Array, frame: Frame) -> Array | None:
    """The best POVM whose success `frame` determines, for each of (n, classes, d, d).

    No such POVM beats the optimum for the states' known parts, so where the known part of that
    optimum is itself a POVM, it is the best. Where it is not, the result is None.
    """
    visible = frame.known_part(weighted)
    # The solver needs positive operators, and a shift common to all classes changes no optimum.
    lowest = np.linalg.eigvalsh(visible).min(initial=0)
    povm = frame.known_part(optimal_povm(visible - lowest * np.eye(visible.shape[-1])))
    return povm if np.linalg.eigvalsh(povm).min() > -1e-6 else None


def describe_missing(frame: Frame, labels: Sequence[str]) -> str:
    """Which bases or projectors each label lacks; empty if none is needed."""
    design, size = frame.design, frame.design.dimension
    if design.exposure is None:
        names, measured = list(design.settings), design.by_setting(frame.trials) > 0
    elif frame.determines(from_expectations(np.eye(size**2))):
        return ""
    else:
        names, measured = list(projector_rows(size.bit_length() - 1)), frame.trials > 0
    lacking: dict[tuple[str, ...], list[str]] = {}
    for label, has in zip(labels, measured, strict=True):
        if not has.all():
            lacking.setdefault(tuple(np.array(names)[~has]), []).append(repr(label))
    return "; ".join(
        f"no shots of {_some(owners)} in {_some(rows)}" for rows, owners in lacking.items()
    )


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:12]) + (f" and {len(items) - 12} more" if len(items) > 12 else "")
