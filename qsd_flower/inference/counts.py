"""A lab's measured counts, and how rows add up to them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.cells import Place, parse_count, parse_label, parse_outcome
from qsd_flower.inference.plan import (
    MAX_LABELS,
    SHORTEST_EXPOSURE,
    Outline,
    Plan,
    distinct_labels,
    outline_of,
    statistics_of,
)
from qsd_flower.quantum.designs import Design, pauli_bases, projectors

MAX_SHOTS = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Counts:
    """`table` (labels, rows) has the rows of `design`, and `labels` are sorted.

    `readout` has the lab's confusion matrices from qubit 0, which are already in the effects.
    """

    labels: tuple[str, ...]
    design: Design
    table: Array
    readout: tuple[Array, ...] | None = None

    def outline(self) -> Outline:
        """What the lab discloses before its counts."""
        return outline_of(self)

    def statistics(self, plan: Plan, rng: np.random.Generator) -> dict[str, Array]:
        """The lab's reply: its counts, split at random into folds."""
        return statistics_of(self, plan, rng)


class CountsBuilder:
    """Adds up rows. `projectors` says that each was counted by itself, whatever its exposure."""

    def __init__(self, *, projectors: bool = False) -> None:
        self.projectors = projectors
        self.qubits = self.shots = 0
        self.tables: dict[str, Array] = defaultdict(lambda: np.zeros(6**self.qubits, np.int64))
        self.seconds: dict[str, Array] = defaultdict(lambda: np.zeros(6**self.qubits))

    def add(self, label: str, place: Place, count: int, seconds: float = 0) -> None:
        if place.qubits != (self.qubits or place.qubits):
            raise InputError(f"this row has {place.qubits} qubits, earlier rows {self.qubits}")
        self.qubits = place.qubits
        self.shots += count
        if self.shots > MAX_SHOTS:
            raise InputError(f"a lab may hold at most {MAX_SHOTS:,} shots")
        if count:
            self.tables[label][place.row] += count
        if seconds:
            self.seconds[label][place.row] += seconds
        if max(len(self.tables), len(self.seconds)) > MAX_LABELS:
            raise InputError(f"there may be at most {MAX_LABELS} labels")

    def finish(self) -> Counts:
        if not self.tables:
            raise InputError("there are no shots")
        labels = distinct_labels(list(self.tables))
        table = np.array([self.tables[label] for label in labels])
        seconds = np.array([self.seconds[label] for label in labels])
        design = pauli_bases(self.qubits)
        shares, listed = design.shares(seconds), design.shares(1.0 * (seconds > 0))
        # Outcomes that were exposed alike make an ordinary basis.
        if not self.projectors and np.allclose(shares, listed, rtol=1e-9, atol=0):
            return Counts(labels, design, table)
        if ((seconds > 0) & (seconds / seconds.max(axis=1)[:, None] < SHORTEST_EXPOSURE)).any():
            raise InputError("a label's exposures may differ by a factor of a million at most")
        return Counts(labels, projectors(self.qubits, seconds), table)


def counts_from_qiskit(results: Mapping[Any, Any]) -> Counts:
    """From {label: {basis: Qiskit counts}}, or {(label, basis): Qiskit counts}."""
    builder = CountsBuilder()
    for key, value in results.items():
        try:
            label, by_basis = (key[0], {key[1]: value}) if isinstance(key, tuple) else (key, value)
            label = parse_label(str(label))
            for basis, counts in by_basis.items():
                for outcome, count in counts.items():
                    if not isinstance(outcome, str):
                        raise InputError(f"an outcome is a bit string, got {outcome!r}")
                    builder.add(label, parse_outcome(str(basis), outcome), parse_count(str(count)))
        except (AttributeError, IndexError):
            raise InputError(f"{key!r}: expected {{label: {{basis: {{bits: count}}}}}}") from None
        except InputError as error:
            raise InputError(f"{key!r}: {error}") from None
    return builder.finish()
