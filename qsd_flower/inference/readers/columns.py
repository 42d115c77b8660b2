"""The header of a counts table: which column holds what."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.cells import number, visible

WANTED = "the columns label, basis, outcome and count, or label, projector (or hwp, qwp) and count"
SPELLINGS = {
    "label": "labels?",
    "basis": "basis|bases",
    "outcome": "outcomes?",
    "projector": "projectors?",
    "count": "counts?",
    "accidentals": r"accidentals?(_(counts?|coincidences))?|background",
    "seconds": r"(seconds|exposure|(integration|dwell)(_?time)?)(_?time)?(_([mµμu]?s|sec\w*))?",
}
COUNT_ALIASES = "shots|n"  # next to a count, these are something else
PROBABILITY = "probability|probabilities|prob"
RATE = "(count_?)?rates?(_(k?hz|k?cps|per_s(ec(ond)?)?))?"
PLATE = re.compile(r"(hwp|qwp)_?(?:q(?:ubit)?_?)?(\d|[a-f])?(?:_angle)?(?:_(deg|rad)[a-z]*)?")
SECONDS_IN = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}


@dataclass(frozen=True)
class Columns:
    """`places` gives the index of each role that the table has.

    The roles are `SPELLINGS`, probability, shots, rate, and hwp0, qwp0, hwp1, … by qubit.
    """

    names: tuple[str, ...]
    places: dict[str, int]

    @property
    def others(self) -> list[int]:
        return [place for place in range(len(self.names)) if place not in self.places.values()]

    @cached_property
    def plates(self) -> list[str]:
        return [role for role in self.places if role[1:3] == "wp"]

    @cached_property
    def keys(self) -> list[str]:
        """The roles that say what a row measured."""
        return [r for r in ("basis", "outcome", "projector") if r in self.places] + self.plates

    @cached_property
    def amount(self) -> str | None:
        """The role that says how much a row counted. With none, it is one shot."""
        return next((r for r in ("count", "probability", "rate") if r in self.places), None)

    @cached_property
    def rate_scale(self) -> float:
        """The count for a rate of 1 and an exposure of 1, in their columns' units."""
        rate, time = (self.names[self.places[r]].rpartition("_")[2] for r in ("rate", "seconds"))
        return (1e3 if rate in ("khz", "kcps") else 1) * SECONDS_IN.get(time, 1)

    @property
    def angle_units(self) -> set[str]:
        """Those of deg and rad that the plates' columns name."""
        matches = (PLATE.fullmatch(self.names[self.places[role]]) for role in self.plates)
        return {match[3] for match in matches if match and match[3]}

    def cell(self, cells: Sequence[str], role: str) -> str:
        place = self.places.get(role, len(cells))
        return cells[place] if place < len(cells) else ""

    def fit(self, cells: Sequence[str]) -> bool:
        """Whether `cells` have names and a number where a row of counts has them."""
        name, value = (self.cell(cells, role)[:40] for role in (self.keys[0], self.amount or ""))
        if "basis" not in self.places and "projector" not in self.places:
            return not math.isnan(number(name) + number(value or "1"))
        is_numbered = re.match(r"\W*\d", self.cell(cells, "outcome"))
        if re.fullmatch(r"(?i)[\WIXYZHVDARL]*[XYZHVDARL]\W*", name):
            return bool(is_numbered or re.match(r"\W*\d", value))
        return all(self.cell(cells, role).strip() for role in self.keys) and number(value) >= 0

    def describe(self, place: int) -> str:
        return f"column {place + 1} ({self.names[place][:40] or 'unnamed'})"


def find_columns(cells: Sequence[str]) -> Columns | None:
    """The columns, if `cells` are a header."""
    if "label" not in "".join(cells).lower():
        return None
    names = _names(cells)
    found = {role: _named(names, pattern) for role, pattern in SPELLINGS.items()}
    in_bases = found["basis"] and found["outcome"]
    if not found["label"]:
        return None
    if in_bases:
        found["projector"] = []
    else:
        found["basis"], found["outcome"] = [], []
        plates = {} if found["projector"] else _plates(names)
        if not (found["projector"] or plates):
            return None
        found |= plates
    if not found["count"]:
        found |= _in_place_of_count(names, found["seconds"])
    if not any(found.get(role) for role in ("count", "probability", "rate")):
        if not in_bases:
            raise InputError("a projector table needs a column named count")
        found["seconds"] = found["accidentals"] = []  # a single shot's seconds are a time of day
    times = _named(names, r"(t|\w*time|duration)(_([mµμu]?s|sec\w*))?")
    if times and not (in_bases or found["seconds"] or found.get("shots")):
        raise InputError(
            f"if the column {names[times[0]]} is each row's exposure, name it seconds; "
            "if it is not, name it note"
        )
    return _columns(names, found)


def find_calibration_columns(cells: Sequence[str]) -> Columns | None:
    """As `find_columns`, with the prepared state in the role of the label."""
    names = _names(cells)
    found = {
        "label": _named(names, "prepared(_state)?"),
        "outcome": _named(names, "outcomes?|measured"),
        "count": _named(names, SPELLINGS["count"]) or _named(names, COUNT_ALIASES),
    }
    return _columns(names, found) if all(found.values()) else None


def find_outcome_columns(cells: Sequence[str]) -> Columns | None:
    """As `find_columns`, for a circuit's own outcomes, which have no basis."""
    names = _names(cells)
    found = {role: _named(names, SPELLINGS[role]) for role in ("label", "outcome")}
    if not all(found.values()) or _named(names, "basis|bases|projectors?|[hq]wp.*"):
        return None
    found |= (
        {"count": count}
        if (count := _named(names, SPELLINGS["count"]))
        else _in_place_of_count(names, [])
    )
    return _columns(names, found)


def find_answer_columns(cells: Sequence[str]) -> Columns | None:
    """For a bench's answer to a request, with the setting in the role of the label."""
    names = _names(cells)
    found = {role: _named(names, SPELLINGS[role]) for role in ("outcome", "count")}
    found["label"] = _named(names, "settings?")
    return _columns(names, found) if found["label"] and found["outcome"] else None


def find_shot_columns(cells: Sequence[str]) -> Columns | None:
    """For outcomes whose labels are not known, so that the outcome stands in for the label."""
    names = _names(cells)
    outcome = _named(names, SPELLINGS["outcome"])
    found = {"label": outcome, "outcome": outcome, "count": _named(names, SPELLINGS["count"])}
    return _columns(names, found) if outcome else None


def _names(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"\W+", "_", visible(cell).lower()).strip("_") for cell in cells)


def _named(names: Sequence[str], pattern: str) -> list[int]:
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]


def _columns(names: tuple[str, ...], found: dict[str, list[int]]) -> Columns:
    for role, places in found.items():
        if len(places) > 1:
            raise InputError(f"two columns hold the {role}: {places[0] + 1} and {places[1] + 1}")
    return Columns(names, {role: places[0] for role, places in found.items() if places})


def _in_place_of_count(names: Sequence[str], seconds: list[int]) -> dict[str, list[int]]:
    shots = _named(names, COUNT_ALIASES)
    if probability := _named(names, PROBABILITY):
        if not shots:
            raise InputError("probabilities have no interval without a column named shots")
        return {"probability": probability, "shots": shots, "seconds": []}
    if not shots and (rate := _named(names, RATE)):
        if not (seconds and re.fullmatch(r"seconds|.*_([mµμu]?s|sec\w*)", names[seconds[0]])):
            raise InputError("rates have no interval without a column named seconds")
        return {"rate": rate}
    return {"count": shots}


def _plates(names: Sequence[str]) -> dict[str, list[int]]:
    """The lowest number, or the first letter, is qubit 0."""
    matches = {place: m for place, name in enumerate(names) if (m := PLATE.fullmatch(name))}
    qubits = sorted({match[2] or "" for match in matches.values()})
    if (len(qubits) > 1 and "".join(qubits) not in "0123456789 abcdef") or "" in qubits[
        : len(qubits) - 1
    ]:
        raise InputError("number the plates' columns by qubit: hwp0, qwp0, hwp1, qwp1, …")
    for name in names:
        if matches and re.search("[hq]wp", name) and not PLATE.fullmatch(name):
            raise InputError(f"if the column {name:.40} is a plate, name it as in hwp0 or qwp1")
    found: dict[str, list[int]] = {}
    for place, match in matches.items():
        found.setdefault(f"{match[1]}{qubits.index(match[2] or '')}", []).append(place)
    return found
