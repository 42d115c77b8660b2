"""A `Design` as a lab sends it, and the checks that it passes before the server uses it."""

from math import prod
from typing import Annotated

import msgspec
import numpy as np

from qsd_flower.arrays import Array, chunks, dagger
from qsd_flower.errors import InputError
from qsd_flower.quantum.designs import NUMBERS_AT_ONCE, Design, pauli_bases, projector_rows
from qsd_flower.quantum.ensemble import MAX_DIMENSION
from qsd_flower.quantum.products import Products

MAX_EFFECTS = 1 << 18
MAX_ENTRIES = 65 * 64**3  # of effects that are held as matrices: 65 bases in dimension 64
SHORTEST_EXPOSURE = 1e-6  # against a label's longest
ROUNDING = 1e-3  # of effects that were typed with a few digits

Name = Annotated[str, msgspec.Meta(max_length=1000)]
Names = Annotated[tuple[Name, ...], msgspec.Meta(max_length=MAX_EFFECTS)]


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    order: np.ndarray
    starts: np.ndarray
    settings: Names
    names: Names | None = None


class Apparatus(msgspec.Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    """The fields of a `Design`. With no `layout`, the rows are those of `pauli_bases`.

    `exposure` is a share of each label's longest.
    """

    factors: Annotated[tuple[np.ndarray, ...], msgspec.Meta(min_length=1, max_length=6)]
    layout: Layout | None = None
    exposure: np.ndarray | None = None
    background: np.ndarray | None = None

    @property
    def rows(self) -> int:
        return len(self.layout.order) if self.layout else 6 ** len(self.factors)

    def design(self) -> Design:
        own = self.layout or _pauli_layout(len(self.factors), timed=self.exposure is not None)
        rows = own.order.astype(np.int64), own.starts.astype(np.int64), own.settings
        return Design(Products(self.factors), *rows, self.exposure, self.background, own.names)

    def check(self, labels: int, dimension: int) -> None:
        """Refuse what is malformed, too large, or no measurement."""
        self._check_effects(dimension)
        self._check_layout()
        for name, values in (("exposures", self.exposure), ("accidentals", self.background)):
            if values is not None:
                is_table = _holds(values, "fiu", 2) and values.shape == (labels, self.rows)
                _require(is_table, f"{name} need a number for each label and row")
                _require(0 <= values.min() <= values.max() < 1e15, f"{name} must be 0 or more")
        if self.exposure is None:
            _require(self.background is None, "accidentals need a projector table")
            _check_complete(self.design())
            return
        used = self.exposure[self.exposure > 0]
        _require(
            ((used >= SHORTEST_EXPOSURE * 0.999) & (used <= 1)).all(),
            "a label's exposures may differ by a factor of a million at most",
        )

    def _check_effects(self, dimension: int) -> None:
        for factor in self.factors:
            is_square = _holds(factor, "fc", 3) and factor.shape[1] == factor.shape[2]
            _require(is_square, "effects must be square matrices of finite numbers")
        _require(
            prod(factor.shape[1] for factor in self.factors) == dimension <= MAX_DIMENSION,
            f"effects must have the lab's dimension, of {MAX_DIMENSION} at most",
        )
        count = prod(map(len, self.factors))
        most = min(MAX_EFFECTS, MAX_ENTRIES // dimension**2)
        _require(
            count <= MAX_EFFECTS and max(map(np.size, self.factors)) <= MAX_ENTRIES,
            f"there may be {most:,} effects of dimension {dimension}, or {MAX_EFFECTS:,} that are "
            f"products, got {count:,}",
        )
        for factor in self.factors:
            for part in chunks(len(factor), factor[0].size, NUMBERS_AT_ONCE):
                values = np.linalg.eigvalsh(own := factor[part])
                is_positive = values.min() > -ROUNDING and values.max() < 1e3
                is_hermitian = np.abs(own - dagger(own)).max() < ROUNDING
                _require(is_positive and is_hermitian, "effects must be positive operators")

    def _check_layout(self) -> None:
        if (own := self.layout) is None:
            are_qubits = all(factor.shape == (6, 2, 2) for factor in self.factors)
            _require(are_qubits, "Pauli bases need six effects for each qubit")
            return
        _require(
            _holds(own.order, "iu", 1)
            and 0 <= own.order.min() <= own.order.max() < prod(map(len, self.factors))
            and len(own.order) <= MAX_EFFECTS
            and (own.names is None or len(own.names) == len(own.order)),
            "each row must be one of the effects",
        )
        _require(
            _holds(own.starts, "iu", 1)
            and own.starts[0] == 0
            and (np.diff(own.starts.astype(np.int64), append=self.rows) > 0).all()
            and len(own.starts) == len(own.settings),
            "each setting must be a named run of rows",
        )


def describe(design: Design) -> Apparatus:
    (effects,), exposure = design.families, design.exposure
    layout: Layout | None = Layout(design.order, design.starts, design.settings, design.names)
    if all(factor.shape == (6, 2, 2) for factor in effects.factors):
        usual = _pauli_layout(len(effects.factors), timed=exposure is not None)
        if (
            (design.settings, design.names) == (usual.settings, usual.names)
            and np.array_equal(design.order, usual.order)
            and np.array_equal(design.starts, usual.starts)
        ):
            layout = None
    if exposure is not None:
        exposure = exposure / exposure.max(axis=1, keepdims=True).clip(1e-300)
    return Apparatus(effects.factors, layout, exposure, design.background)


def check_readout(matrices: tuple[Array, ...] | None, dimension: int) -> None:
    if matrices is None:
        return
    _require(
        all(_holds(m, "f", 2) and m.shape[0] == m.shape[1] > 1 for m in matrices)
        and prod(map(len, matrices)) == dimension
        and all(m.min() >= 0 and np.abs(m.sum(axis=1) - 1).max() < ROUNDING for m in matrices),
        "readout needs a square matrix of chances for each subsystem, whose rows sum to 1",
    )


def _pauli_layout(qubits: int, *, timed: bool) -> Layout:
    bases = pauli_bases(qubits)
    if timed:
        return Layout(bases.order, np.array([0]), ("projectors",), tuple(projector_rows(qubits)))
    return Layout(bases.order, bases.starts, bases.settings)


def _check_complete(design: Design) -> None:
    """Effects that sum to anything but the identity show it on almost every state."""
    parts = np.random.default_rng(0).normal(size=(2, 4, design.dimension, 1))
    kets = parts[0] + 1j * parts[1]
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    errors = np.abs(design.by_setting(design.probabilities(kets @ dagger(kets))) - 1).max(axis=0)
    worst = design.settings[errors.argmax()]
    _require(errors.max() < 10 * ROUNDING, f"the effects of {worst!r:.40} must sum to the identity")


def _holds(values: Array, kinds: str, axes: int) -> bool:
    is_typed = values.dtype.kind in kinds and values.dtype.char not in "egG"
    return is_typed and values.ndim == axes and values.size > 0 and bool(np.isfinite(values).all())


def _require(condition: bool | np.bool_, message: str) -> None:
    if not condition:
        raise InputError(message)
