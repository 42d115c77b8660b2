"""A sweep's rows, sorted into panels and series."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import canvas
from qsd_flower.reporting.words import setting
from qsd_flower.store.sweep_columns import follows

Row = dict[str, Any]
Place = tuple[Any, ...]
MAX_SIDE, MAX_PANELS = 4, 12
PAGE_WIDTH = 7.0  # inches


@dataclass(frozen=True)
class Panels:
    """`cells` go line by line. In a grid, `titles` are the columns', and `sides` the lines'."""

    cells: list[list[Row]]
    columns: int
    titles: list[str]
    sides: list[str]
    note: str

    @contextmanager
    def drawn(
        self,
        path: Path,
        x: str = "",
        y: str = "",
        *,
        square: bool = False,
        heading: str = "",
        bar: bool = False,
        left: float = 0.8,
    ) -> Iterator[list[tuple[Any, list[Row]]]]:
        """The panels must share their scales, since only the outer ones are labelled."""
        width = min((PAGE_WIDTH - 1.2) / self.columns - 0.15, 2.4 if square else 4.2)
        least, most = (2.0, 2.9) if len(self.cells) == self.columns else (1.45, 1.8)
        height = width if square else min(max(0.8 * width, least), most)
        top = 0.15 + 0.15 * max(title.count("\n") + 1 for title in self.titles)
        right = 0.2 + 0.15 * max((side.count("\n") + 1 for side in self.sides), default=0)
        gaps = (0.2, 0.15 if self.sides else top)
        top, right = top + 0.2 * bool(heading and any(self.titles)), right + 0.6 * bar
        margins = (0.6, max(right, 0.6), top, 0.1) if square else (left, right, top, 0.65)
        count = len(self.cells)
        with canvas(
            path, count, size=(width, height), columns=self.columns, margins=margins, gaps=gaps
        ) as axes:
            yield list(zip(axes, self.cells, strict=True))
            for place, axis in enumerate(axes):
                is_last = place + self.columns >= count
                axis.tick_params(labelleft=place % self.columns == 0, labelbottom=is_last)
                axis.set_xlabel(x if is_last else "")
            for axis, title in zip(axes, self.titles, strict=False):
                axis.set_title(title, linespacing=1.1)
            for axis, side in zip(axes[self.columns - 1 :: self.columns], self.sides, strict=False):
                axis.text(
                    1.1 if square else 1.05,
                    0.5,
                    side,
                    transform=axis.transAxes,
                    rotation=-90,
                    va="center",
                    linespacing=1.1,
                )
            axes[0].figure.supylabel(y, x=0.01, y=0.58, size="medium")
            axes[0].figure.suptitle(heading, size="medium")


class Layout:
    """A component's field that goes with its name, or that only some have, joins that name."""

    def __init__(self, rows: Sequence[Row], keys: Sequence[str]) -> None:
        self.rows, self.keys = [dict(row) for row in rows], list(keys)
        for key in self.varying:
            group = "method" if key == "fit_ansatz" else key.partition(".")[0]
            if group == key or group not in keys:
                continue
            is_implied = follows(rows, key, group)
            if is_implied or (group != "privacy" and any(row[key] is None for row in rows)):
                self.keys.remove(key)
                for row in (row for row in self.rows if row[key] is not None and not is_implied):
                    row[group] = f"{row[group]}, {setting(key, row[key])}"

    @property
    def varying(self) -> list[str]:
        return [key for key in self.keys if len(self.values(key)) > 1]

    def is_numeric(self, key: str) -> bool:
        return all(isinstance(row[key], int | float) for row in self.rows)

    def values(self, key: str) -> list[Any]:
        values = list(dict.fromkeys(row[key] for row in self.rows))
        return sorted(values) if self.is_numeric(key) else values

    def series(self, key: str | None, rows: list[Row]) -> Iterator[tuple[int, str, list[Row]]]:
        for index, value in enumerate(self.values(key) if key else [None]):
            if own := [row for row in rows if not key or row[key] == value]:
                yield index, setting(key, value) if key else "", own

    def panels(self, used: Sequence[str | None], rows: list[Row] | None = None) -> Panels:
        """Of the keys that are not `used`, the first goes across, and any others go down."""
        rest = [key for key in self.varying if key not in used]
        orders = [self.values(key) for key in rest]
        groups: dict[Place, list[Row]] = {}
        for row in rows or self.rows:
            groups.setdefault(tuple(row[key] for key in rest), []).append(row)
        every = sorted(groups, key=lambda place: list(map(list.index, orders, place)))
        if len(rest) > 1:
            across = _spread([place[:1] for place in every], MAX_SIDE)
            down = _spread([place[1:] for place in every], min(MAX_SIDE, MAX_PANELS // len(across)))
        else:
            across, down = _spread(every, 2 * MAX_SIDE), []
        cells = [groups.get(first + other, []) for other in down or [()] for first in across]
        shown = sum(map(bool, cells))
        return Panels(
            cells,
            len(across) if len(across) <= MAX_SIDE else -(-len(across) // 2),
            [_title(rest[:1], place) for place in across],
            [_title(rest[1:], place) for place in down],
            f" {shown} of {len(every)} settings are shown." * (shown < len(every)),
        )


def _spread(places: Sequence[Place], most: int) -> list[Place]:
    """Up to `most` distinct ones, evenly spaced from the first to the last."""
    distinct = list(dict.fromkeys(places))
    picks = np.linspace(0, len(distinct) - 1, min(len(distinct), most)).round().astype(int)
    return [distinct[pick] for pick in picks]


def _title(keys: Sequence[str], values: Place) -> str:
    return "\n".join(map(setting, keys, values)).replace(", ", ",\n")
