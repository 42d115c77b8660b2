"""What labs disclose before they send counts, and what they all then work to."""

import unicodedata
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.holdout import FOLDS
from qsd_flower.quantum.designs import Design, pauli_bases, projector_rows, projectors

MAX_QUBITS = 4
MAX_LABELS = 64
MAX_LABS = 1000
SHORTEST_EXPOSURE = 1e-6  # against a label's longest
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}

Qubits = Annotated[int, msgspec.Meta(ge=1, le=MAX_QUBITS)]
Labels = Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_LABELS)]
Exposure = dict[str, dict[str, Annotated[float, msgspec.Meta(ge=SHORTEST_EXPOSURE, le=1)]]]


class Outline(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A lab's table without its counts.

    For a projector table, `exposure` holds each label's projectors, with their times as a share
    of the longest. For Pauli bases it is empty.
    """

    labels: Labels
    qubits: Qubits
    exposure: Exposure = {}


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The axes of every lab's statistics. Its fields are as in `Outline`, for all labs at once."""

    labels: Labels
    qubits: Qubits
    exposure: Exposure = {}

    @property
    def design(self) -> Design:
        if not self.exposure:
            return pauli_bases(self.qubits)
        rows = projector_rows(self.qubits)
        own = (self.exposure.get(label, {}) for label in self.labels)
        return projectors(self.qubits, np.array([[t.get(r, 0.0) for r in rows] for t in own]))

    def reply_format(self, lab: int) -> dict[str, tuple[int, ...]]:
        """The shape of each array of whole numbers in the lab's statistics."""
        return {"counts": (FOLDS, len(self.labels), pauli_bases(self.qubits).rows)}


def agree(outlines: Sequence[Outline], names: Sequence[str]) -> Plan:
    """The plan of a fit to labs with these outlines."""
    plan = merge(outlines, names)
    if not 2 <= len(plan.labels) <= MAX_LABELS:
        raise InputError(f"a fit needs 2 to {MAX_LABELS} labels in all, got {len(plan.labels)}")
    return plan


def merge(outlines: Sequence[Outline], names: Sequence[str]) -> Plan:
    """All the labs' labels, if their counts can be added."""
    first, exposure, holder = outlines[0], dict[str, dict[str, float]](), dict[str, str]()
    for name, outline in zip(names, outlines, strict=True):
        if outline.qubits != first.qubits:
            raise InputError(
                "the labs must have one number of qubits: "
                f"{names[0]} has {first.qubits}, {name} has {outline.qubits}"
            )
        if bool(outline.exposure) != bool(first.exposure):
            raise InputError(
                f"of {names[0]} and {name}, one counts whole bases and one single projectors; "
                "labs that are pooled must do the same"
            )
        for label, own in outline.exposure.items():
            other = exposure.setdefault(label, own)
            holder.setdefault(label, name)
            if own.keys() != other.keys() or any(abs(own[r] / other[r] - 1) > 1e-6 for r in own):
                raise InputError(
                    f"{holder[label]} and {name} differ in their projectors or relative exposures "
                    f"for {label!r}; labs that are pooled must have the same"
                )
    labels = distinct_labels([label for outline in outlines for label in outline.labels])
    return Plan(labels, first.qubits, exposure)


def distinct_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels, sorted. Two that look alike may or may not be one class, and are refused."""
    spelling: dict[str, str] = {}
    for label in labels:
        seen = "".join(c for c in label.translate(FULL_WIDTH) if unicodedata.category(c) != "Cf")
        key = " ".join(seen.casefold().rstrip(".,;:").split()) or label
        if (other := spelling.setdefault(key, label)) != label:
            raise InputError(
                f"labels {other!r} and {label!r} differ only in case, spacing or punctuation; "
                "spell one class one way, or give two classes different names"
            )
    return tuple(sorted(spelling.values()))
