"""The header of a counts table: which column holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from qsd_flower.errors import InputError
from qsd_flower.inference.cells import visible

WANTED = "the columns label, basis, outcome and count, or label, projector and count"
SPELLINGS = {
    "label": "labels?",
    "basis": "basis|bases",
    "outcome": "outcomes?",
    "projector": "projectors?",
    "count": "counts?",
    "seconds": r"(seconds|exposure|(integration|dwell)(_?time)?)(_?time)?(_([mµμu]?s|sec\w*))?",
}
COUNT_ALIASES = "shots|n"  # next to a count, these are something else


@dataclass(frozen=True)
class Columns:
    """`places` gives the index of each of `SPELLINGS` that the table has."""

    names: tuple[str, ...]
    places: dict[str, int]

    @property
    def others(self) -> list[int]:
        return [place for place in range(len(self.names)) if place not in self.places.values()]

    def cell(self, cells: Sequence[str], role: str) -> str:
        place = self.places.get(role, len(cells))
        return cells[place] if place < len(cells) else ""

    def fit(self, cells: Sequence[str]) -> bool:
        """Whether `cells` have letters and a number where a row of counts has them."""
        name, value = ("basis", "outcome") if "basis" in self.places else ("projector", "count")
        letters = re.fullmatch(r"(?i)[\WIXYZHVDARL]*[XYZHVDARL]\W*", self.cell(cells, name)[:40])
        return bool(letters and re.match(r"\W*\d", self.cell(cells, value)))

    def describe(self, place: int) -> str:
        return f"column {place + 1} ({self.names[place][:40] or 'unnamed'})"


def find_columns(cells: Sequence[str]) -> Columns | None:
    """The columns, if `cells` are a header."""
    if "label" not in "".join(cells).lower():
        return None
    names = tuple(re.sub(r"\W+", "_", visible(cell).lower()).strip("_") for cell in cells)

    def named(pattern: str) -> list[int]:
        return [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]

    found = {role: named(pattern) for role, pattern in SPELLINGS.items()}
    found["count"] = found["count"] or named(COUNT_ALIASES)
    in_bases = found["basis"] and found["outcome"]
    if not (found["label"] and (in_bases or found["projector"])):
        return None
    if in_bases:
        found["projector"] = []
        found["seconds"] *= bool(found["count"])  # a single shot's seconds are a time of day
    elif not found["count"]:
        raise InputError("a projector table needs a column named count")
    elif not found["seconds"] and (times := named(r"(t|\w*time|duration)(_([mµμu]?s|sec\w*))?")):
        raise InputError(
            f"if the column {names[times[0]]} is each row's exposure, name it seconds; "
            "if it is not, name it note"
        )
    for role, places in found.items():
        if len(places) > 1:
            raise InputError(f"two columns hold the {role}: {places[0] + 1} and {places[1] + 1}")
    return Columns(names, {role: places[0] for role, places in found.items() if places})
