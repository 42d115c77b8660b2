"""A sweep's figures, on axes chosen from whatever was swept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import (
    BOUND,
    OPTIMUM,
    colour,
    draw_intervals,
    log_scale,
    share_scale,
    spans_decades,
)
from qsd_flower.reporting.plots.convergence import EXCESS, draw_bound, draw_curve, read_curves
from qsd_flower.reporting.plots.panels import Layout, Row
from qsd_flower.reporting.words import SELF_EXPLAINING, label, short
from qsd_flower.simulation.figures import DISTANCE, SUCCESS
from qsd_flower.store.results import read_stored
from qsd_flower.store.tables import read_numbers

Drawn = tuple[str, str, Path]  # title, caption, image
MAX_SERIES = 8
PREFERRED = ("sigma", "noise.p")
POLES = {"|0⟩": (0, 1.2), "|1⟩": (0, -1.2), "|+⟩": (1.23, 0), "|−⟩": (-1.23, 0)}


def draw_sweep(rows: list[Row], keys: list[str], folder: Path) -> Iterator[Drawn]:
    rows = [_with_excess(row) for row in rows if row[f"{SUCCESS}_mean"] is not None]
    if not rows:
        return
    layout = Layout(rows, keys)
    plots, varying = _Plots(layout, folder), layout.varying
    others = [key for key in varying if key != "method"]
    axes = sorted(others, key=lambda key: (key not in PREFERRED, not layout.is_numeric(key)))
    few = [key for key in reversed(axes) if len(layout.values(key)) <= MAX_SERIES]
    series = "method" if "method" in varying else next(iter(few), None)
    yield plots.curves(series, "round")
    if (
        series == "method"
        or len({(row["shots"], len(plots.table(row)["round"])) for row in rows}) > 1
    ):
        yield plots.curves(series, "shots")
    if len(axes) >= 2:
        yield plots.heat_map(*axes[:2])
    if varying:
        x = (axes or ["method"])[0]
        yield plots.comparison(x, None if series == x else series)
    if with_axes := list(filter(_has_one_axis, layout.rows)):
        yield plots.bloch_circles(series, with_axes)


def _has_one_axis(row: Row) -> bool:
    """Labs that are scored on their own states have one each."""
    return bool(read_stored(row["folder"] / "summary.json")["helstrom_axis"]) and (
        row[f"{DISTANCE}_mean"] is not None
    )


def _with_excess(row: Row) -> Row:
    optimum, ends = row["optimal_success"], {"low": "high", "high": "low"}
    excess = {f"{EXCESS}_mean": row[EXCESS]}
    for end, other in ends.items():
        success = row[f"{SUCCESS}_ci95_{other}"]
        excess[f"{EXCESS}_ci95_{end}"] = None if None in (optimum, success) else optimum - success
    return row | excess


@dataclass
class _Plots:
    layout: Layout
    folder: Path

    @cached_property
    def metric(self) -> str:
        """An error if all jobs have one, since success crowds below its optimum."""
        rows = self.layout.rows
        if "value_mean" in rows[0]:
            return "value"
        if all(row[f"{DISTANCE}_mean"] is not None for row in rows):
            return DISTANCE
        is_exact = all(np.isfinite(self.table(row)[f"{SUCCESS}_mean"]).all() for row in rows)
        return EXCESS if is_exact and all((row[EXCESS] or 0) > 1e-12 for row in rows) else SUCCESS

    @property
    def is_error(self) -> bool:
        return self.metric in (DISTANCE, EXCESS)

    @property
    def limit(self) -> str:
        """The column of the best that a job could reach; an excess has none."""
        names = {DISTANCE: "shot_noise_bound", SUCCESS: "optimal_success", "value": "optimal_value"}
        return names.get(self.metric, "")

    @property
    def title(self) -> str:
        if self.metric != "value":
            return label(self.metric)
        titles = {row["value_title"] for row in self.layout.rows}
        return titles.pop() if len(titles) == 1 else "The objective's value"

    def table(self, row: Row) -> dict[str, Any]:
        if "curves" not in row:
            row["curves"] = read_curves(row["folder"], row["optimal_success"])
        return row["curves"]

    def curves(self, key: str | None, x: str) -> Drawn:
        panels, name = self.layout.panels([key]), "convergence" if x == "round" else x
        levels = []
        with panels.drawn(self.folder / name, label(x), self.title) as cells:
            for axis, rows in cells:
                for index, text, (row, *_) in self.layout.series(key, rows):
                    table = self.table(row)
                    levels += [draw_curve(axis, table, self.metric, index, text or "Mean", x)]
                    if not self.is_error and row[self.limit] is not None:
                        is_common = len({one[self.limit] for one in rows}) == 1
                        shade = OPTIMUM["color"] if is_common else colour(index)
                        axis.axhline(row[self.limit], **OPTIMUM | {"color": shade, "label": None})
                        axis.plot([], [], **OPTIMUM)
                if self.metric == DISTANCE and key in (None, "method") and rows:
                    table = self.table(max(rows, key=lambda row: row["shots"]))
                    if draw_bound(axis, table, x):
                        levels.append(table["shot_noise_bound"])
            axes = [axis for axis, _ in cells]
            share_scale(axes, "y", np.concatenate(levels) if self.is_error else ())
            shots = [self.table(row)["shots"] for _, rows in cells for row in rows]
            share_scale(axes, "x", np.concatenate(shots) if x == "shots" else (), margin=1.15)
        text = "Means over repeats; a band holds the middle half of the repeats."
        text += " A bound is for the method with the most shots." * (self.metric == DISTANCE)
        title = "Convergence" if x == "round" else "Against shots"
        return title, text + panels.note, self.folder / f"{name}.png"

    def heat_map(self, x: str, y: str) -> Drawn:
        panels, column = self.layout.panels([x, y]), f"{self.metric}_mean"
        xs, ys = self.layout.values(x), self.layout.values(y)
        means = [row[column] for row in self.layout.rows]
        norm = "log" if self.is_error and spans_decades(means) else "linear"
        shades = {"vmin": min(means), "vmax": max(means), "norm": norm, "cmap": "viridis"}
        has_numbers = len(xs) * panels.columns <= 12 and len(ys) <= 7
        digits = "{:.2g}" if self.metric == EXCESS else "{:.3f}"
        path, titles = self.folder / "heat_map", (label(x), label(y))
        left = max(0.8, 0.5 + 0.065 * max(len(short(value, 18)) for value in ys))
        with panels.drawn(
            path, *titles, heading=self.title, bar=not has_numbers, left=left
        ) as cells:
            for axis, rows in cells:
                grid = np.full((len(ys), len(xs)), np.nan)
                for row in rows:
                    grid[ys.index(row[y]), xs.index(row[x])] = row[column]
                image = axis.imshow(grid, origin="lower", aspect="auto", **shades)
                for i, j in np.argwhere(np.isfinite(grid)) if has_numbers else ():
                    ink = "white" if image.norm(grid[i, j]) < 0.6 else "black"
                    text = digits.format(grid[i, j])
                    axis.text(j, i, text, ha="center", va="center", color=ink, size=8.5)
                _name_ticks(axis.xaxis, xs, panels.columns)
                _name_ticks(axis.yaxis, ys, 1)
            if not has_numbers:
                place = axis.inset_axes((1.25 if panels.sides else 1.05, 0, 0.05, 1))
                axis.figure.colorbar(image, cax=place, format="%g")
        text = f"{self.title}: the mean at the last round."
        return "Heat map", text + panels.note, self.folder / "heat_map.png"

    def comparison(self, x: str, key: str | None) -> Drawn:
        panels, levels = self.layout.panels([x, key]), []
        xs, numeric = self.layout.values(x), self.layout.is_numeric(x)
        limit = BOUND | {"label": "Shot-noise bound"} if self.metric == DISTANCE else OPTIMUM
        if not numeric:
            limit = limit | {"linestyle": "none", "marker": "_", "markersize": 12}
        count = len(self.layout.values(key)) if key else 1
        with panels.drawn(
            self.folder / "comparison", "" if x in SELF_EXPLAINING else label(x), self.title
        ) as cells:
            for axis, rows in cells:
                for index, name, own in self.layout.series(key, rows):
                    own.sort(key=lambda row: xs.index(row[x]))
                    aside = 0.5 * (index - (count - 1) / 2) / count
                    places = [row[x] if numeric else xs.index(row[x]) + aside for row in own]
                    points = [
                        [row[f"{self.metric}_{part}"] for part in ("mean", "ci95_low", "ci95_high")]
                        for row in own
                    ]
                    style = {"color": colour(index), "linestyle": "-" if numeric else "none"}
                    draw_intervals(axis, places, points, label=name or "Mean", **style)
                    levels += [level for mean, _, high in points for level in (mean, high or mean)]
                    if None not in (limits := [row.get(self.limit) for row in own]):
                        shade = colour(index) if count > 1 else limit["color"]
                        axis.plot(places, limits, **limit | {"color": shade, "label": None})
                        axis.plot([], [], **limit)
                        levels += limits
                if not numeric:
                    _name_ticks(axis.xaxis, xs, panels.columns)
                    axis.set_xlim(-0.5, len(xs) - 0.5)
                elif xs[0] > 0 and xs[-1] >= 15 * xs[0]:
                    log_scale(axis, "x", xs[0] / 1.2, xs[-1] * 1.2)
            axes = [axis for axis, _ in cells]
            share_scale(axes, "y", levels if self.is_error else ())
            share_scale(axes, "x")
        text = "Means at the last round, with 95% intervals. The table gives each job's shots."
        return "Side by side", text + panels.note, self.folder / "comparison.png"

    def bloch_circles(self, key: str | None, with_axes: list[Row]) -> Drawn:
        panels, turn = self.layout.panels([key], with_axes), np.linspace(0, 2 * np.pi, 100)
        with panels.drawn(self.folder / "bloch", square=True) as cells:
            for axis, rows in cells:
                axis.plot(np.cos(turn), np.sin(turn), color="#bbbbbb", linewidth=0.8)
                for index, name, own in self.layout.series(key, rows):
                    _draw_axes(axis, own[0]["folder"], 1 - 0.08 * index, colour(index), name)
                for ket, place in POLES.items():
                    axis.text(*place, ket, ha="center", va="center", size=8.5)
                axis.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35))
                axis.set_axis_off()
        text = "Learned axes of up to 200 repeats, projected on the x-z plane; one ring a series."
        return "Learned and Helstrom axes", text + panels.note, self.folder / "bloch.png"


def _draw_axes(axis: Any, folder: Path, radius: float, shade: str, name: str) -> None:
    learned = read_numbers(folder / "axes.csv")
    x, _, z = read_stored(folder / "summary.json")["helstrom_axis"]
    points = radius * learned["x"], radius * learned["z"]
    axis.plot(*points, ".", color=shade, alpha=0.5, markersize=4, label=name or "Learned")
    axis.plot([0, 1.1 * x], [0, 1.1 * z], color="black", linewidth=1, label="Optimum (Helstrom)")


def _name_ticks(ticks: Any, values: Sequence[Any], panels: int) -> None:
    """Names are all shown, where numbers may be left out."""
    is_named = any(isinstance(value, str) for value in values)
    places = range(0, len(values), -(-len(values) // (10 if is_named else 7 - panels)))
    names = [
        "\n".join(short(part, 18) for part in short(values[i], 60).split(", ")) for i in places
    ]
    longest = max(len(line) for name in names for line in name.split("\n"))
    is_crowded = longest * len(names) * panels > 64 and ticks.axis_name == "x"
    ticks.set_ticks(
        places, names, linespacing=1.1, **{"size": 8, "rotation": 20} if is_crowded else {}
    )
