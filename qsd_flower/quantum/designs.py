"""The effects behind the rows of a table of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import compress, product

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.errors import InputError
from qsd_flower.quantum.paulis import PAULIS, basis_names
from qsd_flower.quantum.products import Families, Products

LETTERS = "DARLHV"  # the +1 and −1 eigenstates of X, of Y and of Z
EIGENPROJECTORS = np.array([(PAULIS[0] + sign * p) / 2 for p in PAULIS[1:] for sign in (1, -1)])
NUMBERS_AT_ONCE = 1 << 20
BRIGHTNESS_STEPS = 6


@dataclass(frozen=True, eq=False)
class Design:
    """Row r has the effect E_r = `effects[order[r]]`, and a mean count in proportion to Tr(E_r ρ).

    A setting is a run of rows that share their shots: `starts` holds each one's first row, and
    `settings` its name. With no `exposure`, a setting's effects sum to the identity. With one, of
    shape (labels, rows), each row was counted for its own time, at one unknown brightness for each
    label and setting, on top of `background` (labels, rows) expected accidental counts.

    `names` are the rows' names in messages. In a design that joins both kinds of setting, `whole`
    (settings,) marks those of the first kind, whose exposure is 1.
    """

    effects: Products | Families
    order: Array
    starts: Array
    settings: tuple[str, ...]
    exposure: Array | None = None
    background: Array | None = None
    names: tuple[str, ...] | None = None
    whole: Array | None = None

    @property
    def families(self) -> tuple[Products, ...]:
        return self.effects.members if isinstance(self.effects, Families) else (self.effects,)

    @property
    def timed(self) -> Array:
        """Which settings have an unknown brightness: (settings,)."""
        if self.whole is None:
            return np.full(len(self.starts), self.exposure is not None)
        return ~self.whole

    @cached_property
    def lengths(self) -> Array:
        """The number of rows in each setting: (settings,)."""
        return np.diff(self.starts, append=self.rows)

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
        return self.by_setting(values).repeat(self.lengths, axis=-1)

    def trials(self, counts: Array) -> Array:
        """The w_r for which the mean counts are w_r Tr(E_r ρ), with the shape of `counts`.

        They are a setting's shots. From exposures, they are right up to a factor for each label
        and setting.
        """
        totals = self.totals(counts).astype(float)
        if self.exposure is None:
            return totals
        mixed = self.exposure * self.probabilities(np.eye(self.dimension) / self.dimension)
        return totals * self.exposure / self.totals(mixed).clip(1e-300)

    def likeliest_trials(self, counts: Array, probabilities: Array) -> Array:
        """`trials` at the likeliest brightnesses, given Tr(E_r ρ): two of (..., rows) → the same."""
        if self.exposure is None:
            return self.trials(counts)
        signal = self.exposure * probabilities
        total = self.by_setting(signal).clip(1e-300)
        brightness = self.by_setting(counts) / total
        if self.background is not None:
            brightness = np.maximum(
                brightness - self.by_setting(self.background) / total, brightness / 1000
            )
            for _ in range(BRIGHTNESS_STEPS):  # Newton's method
                means = brightness.repeat(self.lengths, axis=-1) * signal + self.background
                ratio = signal / means.clip(1e-100)
                slope = self.by_setting(counts * ratio) - total
                curvature = self.by_setting(counts * ratio**2).clip(1e-100)
                brightness = np.maximum(brightness + slope / curvature, brightness / 4)
        return brightness.repeat(self.lengths, axis=-1) * self.exposure

    def means(self, counts: Array, states: Array) -> Array:
        """The counts (..., rows) to expect of `states` (..., d, d), given the table."""
        probabilities = self.probabilities(states).clip(0)
        means = self.likeliest_trials(counts, probabilities) * probabilities
        return means if self.background is None else means + self.background

    def signal(self, counts: Array, share: float = 1) -> Array:
        """`counts` less the accidentals of that `share` of the time."""
        return counts if self.background is None else counts - share * self.background

    def counted(self, exposure: Array, background: Array | None) -> "Design":
        """The same rows at other exposures, without sorting them again."""
        design = replace(self, exposure=exposure, background=background)
        vars(design)["_by_effect"] = self._by_effect
        return design

    def part(self, settings: Array) -> tuple["Design", Array]:
        """Only the `settings` (settings,) that are marked, and the indices of their rows."""
        rows = np.flatnonzero(settings.repeat(self.lengths))
        if settings.all():
            return self, rows
        offsets = np.cumsum([0, *(family.count for family in self.families)])
        family = np.searchsorted(offsets, self.order[rows], side="right") - 1
        used, place = np.unique(family, return_inverse=True)
        effects = Families([self.families[index] for index in used])
        is_timed = self.exposure is not None and self.timed[settings].any()
        design = Design(
            effects if len(used) > 1 else effects.members[0],
            self.order[rows] - offsets[family] + effects.offsets[place],
            np.cumsum(self.lengths[settings]) - self.lengths[settings],
            tuple(compress(self.settings, settings)),
            self.exposure[..., rows] if is_timed and self.exposure is not None else None,
            self.background[..., rows] if is_timed and self.background is not None else None,
            whole=~self.timed[settings],
        )
        return design, rows

    def shares(self, values: Array) -> Array:
        """Each row's share of its setting, or 0 where that is empty: (..., rows) → (..., rows)."""
        return values / self.totals(values).clip(1e-300)

    def by_effect(self, values: Array) -> Array:
        """The sum over each effect's rows: (..., rows) → (..., effects)."""
        rows, firsts = self._by_effect
        values = values.take(rows, axis=-1)
        if len(firsts) < self.rows:
            values = np.add.reduceat(values, firsts, axis=-1)
        if len(firsts) == self.effects.count:
            return values
        spread = np.zeros((*values.shape[:-1], self.effects.count), values.dtype)
        spread[..., self.order[rows[firsts]]] = values
        return spread

    def misread(self, matrices: Sequence[Array]) -> "Design":
        """With a detector that reads j for i on subsystem q with chance `matrices[q][i, j]`.

        A product needs a factor for each subsystem, which lists whole bases one after another.
        Otherwise, each setting's rows must be the d strings of digits in order.
        """
        (effects,), confusions = self.families, [np.asarray(m, float) for m in matrices[::-1]]
        sides = [len(matrix) for matrix in confusions]
        if np.prod(sides) != self.dimension:
            raise InputError(
                f"readout: the matrices are for dimension {np.prod(sides)}, "
                f"the counts for {self.dimension}"
            )
        factors, order = effects.factors, self.order
        if len(factors) == 1 and self.exposure is None:
            dense = _misread(factors[0][order], reduce(np.kron, confusions))
            return replace(self, effects=Products([dense]), order=np.arange(self.rows))
        if sides != [factor.shape[-1] for factor in factors]:
            raise InputError("readout: expected one matrix for each subsystem")
        return replace(self, effects=Products(list(map(_misread, factors, confusions))))

    @cached_property
    def _by_effect(self) -> tuple[Array, Array]:
        """The rows sorted by their effects, and where each new effect starts among them."""
        rows = np.argsort(self.order)
        return rows, np.flatnonzero(np.diff(self.order[rows], prepend=-1))


def _misread(effects: Array, confusion: Array) -> Array:
    """E_j → Σ_i P(j | i) E_i in each basis among `effects` (n, m, m). An identity stays."""
    size, result, start = len(confusion), effects.copy(), 0
    while start < len(effects):
        basis = effects[start : start + size]
        if np.allclose(basis[0], np.eye(size), atol=1e-4):
            start += 1
            continue
        if len(basis) < size or not np.allclose(basis.sum(axis=0), np.eye(size), atol=1e-4):
            raise InputError(f"readout: it applies only to whole bases of {size} outcomes")
        result[start : start + size] = np.tensordot(confusion.T, basis, 1)
        start += size
    return result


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
    names = tuple(projector_rows(qubits))
    return Design(bases.effects, bases.order, np.array([0]), ("projectors",), exposure, names=names)


@cache
def projector_rows(qubits: int) -> dict[str, int]:
    """The row of each string of `LETTERS`, in the order of the rows."""
    names = ["".join(letters) for letters in product(LETTERS, repeat=qubits)]
    return {names[effect]: row for row, effect in enumerate(pauli_bases(qubits).order)}
