"""One row of a table: what was measured, and how much was counted."""

from collections.abc import Mapping, Sequence
from math import pi, radians

from qsd_flower.errors import InputError
from qsd_flower.inference.readers import cells
from qsd_flower.inference.readers.columns import Columns
from qsd_flower.inference.readers.notation import Notation, outcome_rule
from qsd_flower.inference.readers.numerals import Mark, Reading
from qsd_flower.inference.readers.sheets import LineError, Row
from qsd_flower.inference.readers.tally import Entry
from qsd_flower.quantum.plates import Unit

UNITS: dict[str, Unit] = {"deg": "degrees", "rad": "radians"}


class RowParser:
    """`basis` stands in for a column that the table lacks."""

    def __init__(self, columns: Columns, notation: Notation, basis: str = "") -> None:
        self.columns, self.notation, self.basis = columns, notation, basis
        self.qubits = len({role[3:] for role in columns.plates})
        units = {UNITS[unit] for unit in columns.angle_units}
        if declared := notation.setup.plates.unit:
            units.add(declared)
        if len(units) > 1:
            raise InputError("the plates' columns and the setup must agree on degrees or radians")
        self.unit = units.pop() if units else None
        self.largest_angle = 0.0

    def parse(self, row: Sequence[str]) -> Entry:
        columns = self.columns
        if any(map(cells.visible, row[len(columns.names) :])):
            raise InputError("the row has more cells than the header")
        if len(row) <= max(columns.places.values()):
            raise InputError("the row has fewer cells than the header")
        text = {role: row[place] for role, place in columns.places.items()}
        label, mark = cells.parse_label(text["label"]), self._mark(text)
        if self.qubits and cells.TOTAL_WORD.fullmatch(label):  # a sum of angles is an angle too
            raise InputError("the row is a total")
        seconds = cells.parse_seconds(text["seconds"]) if "seconds" in text else 0.0
        amount, scale, share = 1.0, 1.0, 0.0
        if "probability" in text:
            amount = share = cells.parse_probability(text["probability"])
            scale = cells.parse_shots(text["shots"])
            seconds = scale * ("outcome" not in text)
        elif "rate" in text:
            amount, scale = cells.parse_count(text["rate"], "rate"), seconds * columns.rate_scale
        elif "count" in text:
            amount = cells.parse_count(text["count"])
        accidentals = 0.0
        if "accidentals" in text:
            accidentals = cells.parse_count(text["accidentals"], "number of accidentals")
        if "accidentals" in text or "outcome" not in text:
            seconds = seconds or 1.0
        return Entry(label, mark, amount * scale, seconds, accidentals * scale, share)

    def conventions(self) -> dict[str, str]:
        """Those of the rows so far. Refuses angles that are probably not in degrees."""
        columns, found = self.columns, {}
        if self.qubits:
            if not self.unit and 0 < self.largest_angle <= 2 * pi:
                raise InputError(
                    f"no angle is above {self.largest_angle:g}, so they may be radians; end the "
                    "columns' names in _rad or _deg"
                )
            found["plates"] = self.notation.setup.plates.describe(self.unit or "degrees")
        if self.qubits > 1:
            first = min(columns.plates, key=lambda role: role[3:])
            found["order"] = f"{columns.names[columns.places[first]]} is on qubit 0"
        if "accidentals" in columns.places:
            found["accidentals"] = f"included in each row's {columns.amount}, and in its unit"
        return found

    def _mark(self, text: Mapping[str, str]) -> Mark:
        if "outcome" in text:
            return self.notation.outcome(text.get("basis", self.basis), text["outcome"])
        if "projector" in text:
            return self.notation.projector(text["projector"])
        angles = {role: cells.parse_angle(text[role]) for role in self.columns.plates}
        self.largest_angle = max(self.largest_angle, *map(abs, angles.values()))
        if self.unit != "radians":
            angles = {role: radians(angle) for role, angle in angles.items()}
        qubits = range(self.qubits)
        return self.notation.plates(
            tuple((angles.get(f"hwp{qubit}"), angles.get(f"qwp{qubit}")) for qubit in qubits)
        )


def narrowed(readings: set[Reading], row: Row, *marks: Mark) -> set[Reading]:
    """Those of the `readings` of outcomes that the `marks` in this `row` allow too."""
    if not (left := readings.intersection(*(mark.indices for mark in marks))):
        raise LineError(
            row.line, f"{outcome_rule(marks[0].setting)}, written as in the earlier rows"
        )
    return left
