"""How rows add up to a lab's counts."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.apparatus import SHORTEST_EXPOSURE
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.plan import MAX_LABELS, distinct_labels
from qsd_flower.inference.readers.assembly import design_of_bases, design_of_projectors, sides_of
from qsd_flower.inference.readers.notation import OPEN_Z, Notation, outcome_rule
from qsd_flower.inference.readers.numerals import READINGS, Mark, choose_reading
from qsd_flower.inference.readers.parts import (
    LETTER_PARTS,
    PAULI_PARTS,
    Part,
    Setting,
    levels,
    projector,
    setting_name,
)
from qsd_flower.quantum.designs import LETTERS

MAX_SHOTS = 2**32 - 1
MAX_ROWS = 1 << 22  # different ones


@dataclass(frozen=True, slots=True)
class Entry:
    """One row. `share` is its probability, if it has one in place of a count."""

    label: str
    mark: Mark
    count: float
    seconds: float = 0
    accidentals: float = 0
    share: float = 0


@dataclass(frozen=True, eq=False)
class Table:
    """A lab's counts, with the conventions by which they were read.

    `sides` are the dimensions of its subsystems, with qubit 0 last.
    """

    counts: Counts
    sides: tuple[int, ...]
    conventions: dict[str, str]


# Count, seconds, accidentals and share, by label, setting and outcome.
Sums = dict[tuple[str, Setting, int], list[float]]


class Tally:
    """Adds up rows. `projectors` says that each was counted by itself, whatever its exposure."""

    def __init__(self, notation: Notation, *, projectors: bool = False) -> None:
        self.notation, self.projectors = notation, projectors
        self.dimension = notation.setup.dimension
        self.shots, self.labels, self.readings = 0.0, set[str](), set(READINGS)
        self.marks: dict[Mark, None] = {}
        self.highest_level = 1
        self.sums: dict[tuple[str, Mark], list[float]] = defaultdict(lambda: [0.0] * 4)

    def add(self, entry: Entry, times: int = 1) -> None:
        if entry.mark not in self.marks:
            self._admit(entry.mark)
        self.shots += entry.count * times
        if self.shots > MAX_SHOTS:
            raise InputError(f"a lab may hold at most {MAX_SHOTS:,} shots")
        if entry.count:
            self.labels.add(entry.label)
        if len(self.labels) > MAX_LABELS:
            raise InputError(f"there may be at most {MAX_LABELS} labels")
        sums = self.sums[entry.label, entry.mark]
        for place, value in enumerate((entry.count, entry.seconds, entry.accidentals, entry.share)):
            sums[place] += value * times
        if len(self.sums) > MAX_ROWS:
            raise InputError(f"there may be at most {MAX_ROWS:,} different rows")

    def finish(self) -> Table:
        if not self.labels:
            raise InputError("there are no shots")
        labels, sums = distinct_labels(list(self.labels)), self._resolved()
        settings = dict.fromkeys(setting for _, setting, _ in sums)
        if self.projectors or _counted_singly(sums):
            counts = _projector_counts(labels, sums)
        else:
            _refuse_false_shares(sums)
            counts = _basis_counts(labels, sums, list(settings))
        sides = max(sorted(sides_of(settings)), key=len)
        conventions = {
            "letters": self.notation.describe_letters(),
            "order": "the rightmost place is qubit 0" * (len(sides) > 1),
            "dimension": " x ".join(map(str, sides)) * (max(sides) > 2),
            "fractions": "each count weighs as that many shots" * (counts.table.dtype == float),
        }
        return Table(counts, sides, {key: text for key, text in conventions.items() if text})

    def _admit(self, mark: Mark) -> None:
        self.marks[mark] = None
        if mark.setting == (OPEN_Z,):
            self.highest_level = max(self.highest_level, *mark.indices.values())
        else:
            dimension = prod(part.side for part in mark.setting)
            if dimension != (self.dimension or dimension):
                source = "the setup" if self.notation.setup.dimension else "earlier rows"
                raise InputError(_mismatch(dimension, source, self.dimension or 0))
            self.dimension = dimension
        if self.dimension and self.highest_level >= self.dimension:
            raise InputError(
                f"Z has the outcome {self.highest_level}, but other rows have dimension "
                f"{self.dimension}"
            )
        self.readings &= mark.indices.keys()
        if not self.readings:
            rule = outcome_rule(mark.setting)
            raise InputError(f"{rule}, written as in the earlier rows; got {mark.text!r:.40}")

    def _resolved(self) -> Sums:
        """The sums, once the whole table has shown what its outcomes mean."""
        reading, whole = choose_reading(self.readings, self.marks), self._lone_z()
        sums: Sums = {}
        for (label, mark), values in self.sums.items():
            if label in self.labels:
                key = (label, whole.get(mark.setting, mark.setting), mark.indices[reading])
                earlier = sums.get(key)
                sums[key] = np.add(earlier, values).tolist() if earlier else values
        return sums

    def _lone_z(self) -> dict[Setting, Setting]:
        texts = [mark.text for mark in self.marks if mark.setting == (OPEN_Z,)]
        if not texts:
            return {}
        dimension = self.dimension or self.highest_level + 1
        if not self.dimension and dimension > 2 and not "".join(texts).strip("01."):
            raise InputError(
                f"the outcome {self.highest_level} of Z may be bits or a level; write a Z for each "
                "qubit, or give a setup with the dimension"
            )
        named = [
            part for mark in self.marks for part in mark.setting if part.name not in tuple("IXYZ")
        ]
        if dimension > 2 and self.dimension and not named:
            raise InputError(_mismatch(2, "other rows", dimension).replace("this row", "basis Z"))
        return {(OPEN_Z,): (levels(dimension),)}


def _mismatch(dimension: int, source: str, other: int) -> str:
    if dimension.bit_count() == other.bit_count() == 1:
        return (
            f"this row has {dimension.bit_length() - 1} qubits, {source} {other.bit_length() - 1}"
        )
    return f"this row has dimension {dimension}, {source} {other}"


def _counted_singly(sums: Sums) -> bool:
    """Outcomes that were exposed alike, with no accidentals, make an ordinary basis."""
    first: dict[tuple[str, Setting], float] = {}
    return any(
        accidentals or abs(first.setdefault((label, setting), seconds) - seconds) > 1e-9 * seconds
        for (label, setting, _), (_, seconds, accidentals, _) in sums.items()
    )


def _refuse_false_shares(sums: Sums) -> None:
    """Probabilities must add up, and must not pass for counts."""
    totals: dict[tuple[str, Setting], list[list[float]]] = defaultdict(list)
    for (label, setting, _), values in sums.items():
        totals[label, setting].append(values)
    for (label, setting), rows in totals.items():
        share = sum(row[3] for row in rows)
        if share and abs(share - max(round(share), 1)) > 0.005 * max(len(rows), 2):
            raise InputError(
                f"the probabilities of {label!r:.40} in {setting_name(setting)} sum to {share:.4g},"
                " not 1"
            )
    if any(row[3] or row[1] for row in sums.values()) or not any(r[0] % 1 for r in sums.values()):
        return
    for whole, kind in [(1, "probabilities"), (100, "percentages")]:
        gaps = [abs(sum(row[0] for row in rows) - whole) / len(rows) for rows in totals.values()]
        if max(gaps) < (0.011 if whole == 1 else 0.051):
            raise InputError(
                f"the counts of every basis sum to {whole}, like {kind}, which have no interval; "
                "give the columns probability and shots"
            )


def _whole(table: np.ndarray) -> np.ndarray:
    """As integers, unless a count is fractional."""
    return table.round().astype(np.int64) if np.allclose(table, table.round(), 0, 1e-6) else table


def _basis_counts(labels: tuple[str, ...], sums: Sums, settings: list[Setting]) -> Counts:
    design, first = design_of_bases(settings)
    table, row_of = np.zeros((len(labels), design.rows)), {n: k for k, n in enumerate(labels)}
    for (label, setting, index), values in sums.items():
        table[row_of[label], first[setting] + index] = values[0]
    return Counts(labels, design, _whole(table))


def _projector_counts(labels: tuple[str, ...], sums: Sums) -> Counts:
    single = cache(_single)

    @cache
    def row_of(setting: Setting, index: int) -> Setting:
        places = np.unravel_index(index, [len(part.outcomes) for part in setting])
        return tuple(map(single, setting, map(int, places)))

    rows = sorted(dict.fromkeys(row_of(*key[1:]) for key in sums), key=setting_name)
    column = {row: place for place, row in enumerate(rows)}
    values = np.zeros((len(labels), len(rows), 4))
    for (label, setting, index), own in sums.items():
        values[labels.index(label), column[row_of(setting, index)]] += own
    table, seconds, accidentals, shares = np.moveaxis(values, -1, 0).copy()
    if not shares.any() and (table % 1).any() and (table / seconds.clip(1)).max() <= 1:
        raise InputError(
            "no count is above 1, like probabilities, which have no interval; give the columns "
            "probability and shots"
        )
    exposure = seconds / seconds.max(axis=1)[:, None]
    if ((exposure > 0) & (exposure < SHORTEST_EXPOSURE)).any():
        raise InputError("a label's exposures may differ by a factor of a million at most")
    for label, counted, accidental in zip(labels, table, accidentals, strict=True):
        if accidental.sum() >= counted.sum():
            raise InputError(f"{label!r:.40} has no more counts than accidentals")
    design = design_of_projectors(rows, exposure, accidentals if accidentals.any() else None)
    return Counts(labels, design, _whole(table))


def _single(part: Part, place: int) -> Part:
    """One outcome of `part`, as a projector."""
    if len(part.outcomes) == 1:
        return part
    if part in PAULI_PARTS.values():
        return LETTER_PARTS[LETTERS[2 * "XYZ".index(part.name) + place]]
    return projector(f"{part.name}:{part.outcomes[place]}", part.effects[place])
