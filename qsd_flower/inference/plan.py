"""What labs disclose before they send counts, and what they all then work to."""

import unicodedata
from collections.abc import Sequence
from typing import Annotated, Protocol

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.apparatus import Apparatus, check_readout, describe
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.ensemble import MAX_DIMENSION

MAX_QUBITS = 6
MAX_LABELS = 64
MAX_LABS = 1000
MAX_CELLS = 1 << 23  # labels times rows, over all labs
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}

Dimension = Annotated[int, msgspec.Meta(ge=2, le=MAX_DIMENSION)]
Labels = Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_LABELS)]


class Table(Protocol):
    """A lab's counts: `table` is (labels, rows of `design`), with `readout` inside the effects."""

    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def design(self) -> Design: ...
    @property
    def table(self) -> Array: ...
    @property
    def readout(self) -> Sequence[Array] | None: ...


class Outline(msgspec.Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    """A lab's table without its counts. `readout` has a confusion matrix for each subsystem."""

    labels: Labels
    dimension: Dimension
    apparatus: Apparatus
    readout: tuple[np.ndarray, ...] | None = None

    def disclosed(self) -> "Outline":
        """Accidentals are counts too, so the server learns only that there are some."""
        if (background := self.apparatus.background) is None:
            return self
        apparatus = msgspec.structs.replace(self.apparatus, background=np.zeros_like(background))
        return msgspec.structs.replace(self, apparatus=apparatus)


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    """The axes of every lab's statistics. Only the server's copy has the outlines of the `labs`."""

    labels: Labels
    dimension: Dimension
    labs: tuple[Outline, ...] = ()

    @property
    def exposure(self) -> bool:
        """Whether any lab has a projector table."""
        return any(lab.apparatus.exposure is not None for lab in self.labs)

    @property
    def readouts(self) -> list[tuple[Array, ...] | None]:
        return [lab.readout for lab in self.labs]


def outline_of(counts: Table) -> Outline:
    readout = tuple(np.asarray(m, float) for m in counts.readout) if counts.readout else None
    return Outline(counts.labels, counts.design.dimension, describe(counts.design), readout)


def over_labels(values: Array, own: Sequence[str], labels: Sequence[str]) -> Array:
    """(own, rows) → (labels, rows), with 0 for the labels that are not among `own`."""
    spread = np.zeros((len(labels), values.shape[1]), values.dtype)
    spread[[labels.index(label) for label in own]] = values
    return spread


def agree(outlines: Sequence[Outline], names: Sequence[str], order: Sequence[str] = ()) -> Plan:
    """The plan of a fit to labs with these outlines. The labels in `order` come first."""
    plan = merge(outlines, names)
    if not 2 <= len(plan.labels) <= MAX_LABELS:
        raise InputError(f"a fit needs 2 to {MAX_LABELS} labels in all, got {len(plan.labels)}")
    for label in sorted(set(order) - set(plan.labels)):
        raise InputError(f"no lab has the label {label!r}; they have {', '.join(plan.labels):.200}")
    return msgspec.structs.replace(plan, labels=tuple(dict.fromkeys([*order, *plan.labels])))


def merge(outlines: Sequence[Outline], names: Sequence[str]) -> Plan:
    """All the labs' labels, if their outlines are sound and of one dimension."""
    size = outlines[0].dimension
    for name, outline in zip(names, outlines, strict=True):
        if outline.dimension != size:
            raise InputError(
                "the labs must have one dimension: "
                f"{names[0]} has {size}, {name} has {outline.dimension}"
            )
        try:
            if len(set(outline.labels)) < len(outline.labels):
                raise InputError("a label is listed twice")
            outline.apparatus.check(len(outline.labels), size)
            check_readout(outline.readout, size)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    labels = distinct_labels([label for outline in outlines for label in outline.labels])
    if (cells := len(labels) * sum(outline.apparatus.rows for outline in outlines)) > MAX_CELLS:
        raise InputError(
            f"labels times rows may come to {MAX_CELLS:,} over all labs, got {cells:,}"
        )
    return Plan(labels, size, tuple(outlines))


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
