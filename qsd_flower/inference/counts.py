"""A lab's measured counts, and the checks on each row of them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.quantum.paulis import basis_names

MAX_QUBITS = 4
MAX_LABELS = 64
MAX_SHOTS = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Counts:
    """`table` (labels, bases, outcomes) counts the shots; `labels` are sorted."""

    labels: tuple[str, ...]
    table: Array

    @property
    def qubits(self) -> int:
        return self.table.shape[-1].bit_length() - 1

    def over(self, labels: Sequence[str]) -> Array:
        """The table with one row for each of `labels`, which must include this lab's."""
        table = np.zeros((len(labels), *self.table.shape[1:]), self.table.dtype)
        table[[labels.index(label) for label in self.labels]] = self.table
        return table


class CountsBuilder:
    """Adds up rows of label, basis, outcome and count, as people and spreadsheets write them."""

    def __init__(self) -> None:
        self.qubits = 0
        self.shots = 0
        self.tables: dict[str, Array] = defaultdict(
            lambda: np.zeros((3**self.qubits, 2**self.qubits), np.int64)
        )

    def add(self, label: str, basis: str, outcome: str, count: str, times: int = 1) -> None:
        label = unicodedata.normalize("NFC", label.strip())
        if not label:
            raise InputError("the label is empty")
        if re.search(r"[\x00-\x1f]", label):
            raise InputError(f"the label {label!r:.40} holds a control character")
        qubits, basis_index = _parse_basis(basis)
        if qubits != (self.qubits or qubits):
            raise InputError(f"basis {basis!r} has {qubits} qubits, earlier rows {self.qubits}")
        self.qubits = qubits
        outcome_index, shots = _parse_outcome(outcome, qubits), _parse_count(count) * times
        self.shots += shots
        if self.shots > MAX_SHOTS:
            raise InputError(f"a lab may hold at most {MAX_SHOTS:,} shots")
        if shots:
            self.tables[label][basis_index, outcome_index] += shots
        if len(self.tables) > MAX_LABELS:
            raise InputError(f"there may be at most {MAX_LABELS} labels")

    def finish(self) -> Counts:
        if not self.tables:
            raise InputError("there are no shots")
        labels = distinct_labels(list(self.tables))
        return Counts(labels, np.array([self.tables[label] for label in labels]))


def counts_from_qiskit(results: Mapping[Any, Any]) -> Counts:
    """From {label: {basis: Qiskit counts}}, or {(label, basis): Qiskit counts}."""
    builder = CountsBuilder()
    for key, value in results.items():
        try:
            label, by_basis = (key[0], {key[1]: value}) if isinstance(key, tuple) else (key, value)
            for basis, counts in by_basis.items():
                for outcome, count in counts.items():
                    if not isinstance(outcome, str):
                        raise InputError(f"an outcome is a bit string, got {outcome!r}")
                    builder.add(str(label), str(basis), outcome, str(count))
        except AttributeError:
            raise InputError(f"{key!r}: expected {{label: {{basis: {{bits: count}}}}}}") from None
        except InputError as error:
            raise InputError(f"{key!r}: {error}") from None
    return builder.finish()


def distinct_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels, sorted. Two that differ only in case may or may not be one class: refused."""
    spelling: dict[str, str] = {}
    for label in labels:
        if (other := spelling.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f"labels {other!r} and {label!r} differ only in case; spell one class one way, "
                "or give two classes different names"
            )
    return tuple(sorted(spelling.values()))


@cache
def _parse_basis(text: str) -> tuple[int, int]:
    basis = "".join(text.split()).upper()
    if not re.fullmatch("[XYZ]+", basis):
        raise InputError(f"a basis is made of X, Y and Z, got {text!r:.40}")
    if len(basis) > MAX_QUBITS:
        raise InputError(f"a basis has at most {MAX_QUBITS} qubits, got {text!r:.40}")
    return len(basis), basis_names(len(basis)).index(basis)


def _parse_outcome(text: str, qubits: int) -> int:
    """Spreadsheets drop leading zeros, add ".0", or guard the text with ' or ="…"."""
    bits = re.fullmatch(r"""['="]*([01]+)(?:[.,]0+)?['"]*""", "".join(text.split()))
    if not bits or len(bits[1]) > qubits:
        raise InputError(f"an outcome is a string of {qubits} bits, got {text!r:.40}")
    return int(bits[1], 2)


def _parse_count(text: str) -> int:
    count = "".join(text.split())
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", count):
        raise InputError(
            f"count {text!r} may be a fraction or have a thousands separator; write digits only"
        )
    try:
        number = float(count.replace(",", "."))
    except ValueError:
        number = np.nan
    if not (number >= 0 and number.is_integer()):
        raise InputError(f"a count is a whole number, 0 or more, got {text!r:.40}")
    return int(number)
