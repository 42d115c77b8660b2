"""The effects behind the rows of a table of counts."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.quantum.paulis import PAULIS, basis_names
from qsd_flower.quantum.products import Products

LETTERS = "DARLHV"  # the +1 and −1 eigenstates of X, of Y and of Z
EIGENPROJECTORS = np.array([(PAULIS[0] + sign * p) / 2 for p in PAULIS[1:] for sign in (1, -1)])
NUMBERS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Design:
    """Row r has the effect E_r = `effects[order[r]]`, and a mean count in proportion to Tr(E_r ρ).

    A setting is a run of rows that share their shots: `starts` holds each one's first row, and
    `settings` its name. With no `exposure`, a setting's effects sum to the identity. With one, of
    shape (labels, rows), each row was counted for its own time at one unknown brightness.
    """

    effects: Products
    order: Array
    starts: Array
    settings: tuple[str, ...]
    exposure: Array | None = None

    @property
    def rows(self) -> int:
        return len(self.order)

    @property
    def dimension(self) -> int:
        return self.effects.dimension

    def probabilities(self, states: Array) -> Array:
        """Tr(E_r ρ): Hermitian (..., d, d) → (..., rows)."""
        return self.effects.traces(states).take(self.order, axis=-1)

    def combine(self, weights: Array) -> Array:
        """Σ_r w_r E_r: (..., rows) → (..., d, d)."""
        return self.effects.combine(self.by_effect(weights))

    def gram(self, weights: Array, operators: Array) -> Array:
        """Σ_r w_r Tr(E_r A) E_r for each A: (n, rows) and (n, m, d, d) → (n, m, d, d)."""
        parts = chunks(operators.shape[1], weights.size, NUMBERS_AT_ONCE)
        weighted = (weights[:, None] * self.probabilities(operators[:, part]) for part in parts)
        return np.concatenate([self.combine(values) for values in weighted], axis=1)

    def by_setting(self, values: Array) -> Array:
        """Sums over each setting's rows: (..., rows) → (..., settings)."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def totals(self, values: Array) -> Array:
        """For each row, the sum over its setting: (..., rows) → (..., rows)."""
        return self.by_setting(values).repeat(np.diff(self.starts, append=self.rows), axis=-1)

    def trials(self, counts: Array) -> Array:
        """The w_r for which the mean counts are w_r Tr(E_r ρ), with the shape of `counts`.

        They are a setting's shots. From exposures, they are right up to a factor for each label.
        """
        totals = self.totals(counts).astype(float)
        if self.exposure is None:
            return totals
        mixed = self.exposure * self.probabilities(np.eye(self.dimension) / self.dimension)
        return totals * self.exposure / self.totals(mixed).clip(1e-300)

    def shares(self, values: Array) -> Array:
        """Each row's share of its setting, or 0 where that is empty: (..., rows) → (..., rows)."""
        return values / self.totals(values).clip(1e-300)

    def by_effect(self, values: Array) -> Array:
        """(..., rows) in the order of `effects`."""
        return values.take(np.argsort(self.order), axis=-1)


@cache
def pauli_bases(qubits: int) -> Design:
    """Rows by basis, as in `basis_names`, then by outcome. Bit 0 is the +1 eigenstate."""
    interleaved = np.arange(6**qubits).reshape((3, 2) * qubits)
    order = interleaved.transpose(*range(0, 2 * qubits, 2), *range(1, 2 * qubits, 2)).ravel()
    starts = np.arange(0, 6**qubits, 2**qubits)
    return Design(Products([EIGENPROJECTORS] * qubits), order, starts, tuple(basis_names(qubits)))


def projectors(qubits: int, exposure: Array) -> Design:
    """The rows of `pauli_bases`, counted one at a time for `exposure` (labels, rows)."""
    bases = pauli_bases(qubits)
    return replace(bases, starts=np.array([0]), settings=("projectors",), exposure=exposure)


@cache
def projector_rows(qubits: int) -> dict[str, int]:
    """The row of each string of `LETTERS`, in the order of the rows."""
    names = ["".join(letters) for letters in product(LETTERS, repeat=qubits)]
    return {names[effect]: row for row, effect in enumerate(pauli_bases(qubits).order)}
