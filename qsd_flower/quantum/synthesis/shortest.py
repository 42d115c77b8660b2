"""A measurement's circuit when its states are known only in part, or not at all."""

from dataclasses import replace
from typing import Any

from qsd_flower.arrays import Array
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.optimum import made_positive
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.dilation import rank_one_parts
from qsd_flower.quantum.synthesis.exact import isometry_circuit
from qsd_flower.quantum.synthesis.search import search

NEGLIGIBLE_WEIGHT = 1e-6


def shortest_circuits(
    weighted: Array, povm: Array, *, target: float | None = None, **options: Any
) -> list[Candidate]:
    """As `search`, for `weighted` that need not be positive, such as the known part of states."""
    positive, added = made_positive(weighted)
    found = search(positive, povm, target=None if target is None else target + added, **options)
    return [replace(candidate, success=candidate.success - added) for candidate in found]


def dilate(povm: Array) -> Circuit:
    """A circuit for `povm` (classes, d, d), by Naimark's theorem.

    Each rank-one part |v⟩⟨v| of an element gets its own outcome, so the rows ⟨v| form the
    isometry, and a projective measurement needs no ancilla.
    """
    return isometry_circuit(*rank_one_parts(povm, NEGLIGIBLE_WEIGHT))
