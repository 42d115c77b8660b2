"""What incomplete Pauli bases can still say about a measurement."""

from collections.abc import Sequence

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.optimum import optimal_povm
from qsd_flower.quantum.paulis import basis_names, expectations, from_expectations, measured_strings


def known_strings(table: Array) -> Array:
    """Which Pauli strings `table` (classes, bases, outcomes) measures: (classes, strings)."""
    return measured_strings(table.sum(axis=-1), table.shape[-1].bit_length() - 1) > 0


def describe_missing(table: Array, labels: Sequence[str]) -> str:
    """Which bases each label lacks; empty if none."""
    names = np.array(basis_names(table.shape[-1].bit_length() - 1))
    lacking: dict[tuple[str, ...], list[str]] = {}
    for label, shots in zip(labels, table.sum(axis=-1), strict=True):
        if not shots.all():
            lacking.setdefault(tuple(names[shots == 0]), []).append(repr(label))
    return "; ".join(
        f"no shots of {_some(owners)} in {_some(bases)}" for bases, owners in lacking.items()
    )


def best_supported_povm(weighted: Array, known: Array) -> Array | None:
    """The best POVM made of the `known` (strings,) alone, for each of (n, classes, d, d).

    No such POVM beats the optimum for the states' known parts, so where the known part of that
    optimum is itself a POVM, it is the best. Where it is not, the result is None.
    """
    visible = from_expectations(expectations(weighted) * known)
    # The solver needs positive operators, and a shift common to all classes changes no optimum.
    lowest = np.linalg.eigvalsh(visible).min(initial=0)
    povm = optimal_povm(visible - lowest * np.eye(visible.shape[-1]))
    povm = from_expectations(expectations(povm) * known)
    return povm if np.linalg.eigvalsh(povm).min() > -1e-6 else None


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:12]) + (f" and {len(items) - 12} more" if len(items) > 12 else "")
