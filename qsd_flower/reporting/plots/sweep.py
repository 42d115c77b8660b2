"""A sweep's figures, on axes chosen from whatever was swept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import (
    BOUND,
    canvas,
    colour,
    draw_intervals,
    label,
    log_scale,
    short,
)
from qsd_flower.reporting.plots.convergence import draw_bound, draw_curve
from qsd_flower.store.results import read_stored
from qsd_flower.store.tables import read_numbers

Row = dict[str, Any]
Drawn = tuple[str, str, Path]  # title, caption, image
MAX_PANELS = 8
MAX_SERIES = 8
PREFERRED = ("sigma", "noise.p")


def draw_sweep(rows: list[Row], keys: list[str], folder: Path) -> Iterator[Drawn]:
    rows = [row for row in rows if row["success_probability_mean"] is not None]
    if not rows:
        return
    has_axis = all(row["angular_distance_mean"] is not None for row in rows)
    metric = "angular_distance" if has_axis else "success_probability"
    plots = _Plots(rows, keys, "value" if "value_mean" in rows[0] else metric, folder)
    others = [key for key in plots.varying if key != "method"]
    axes = sorted(others, key=lambda key: (key not in PREFERRED, not plots.is_numeric(key)))
    few = [key for key in reversed(axes) if len(plots.values(key)) <= MAX_SERIES]
    series = "method" if "method" in keys else next(iter(few), None)
    yield plots.convergence(series)
    if len(axes) >= 2:
        yield plots.heat_map(*axes[:2])
    if plots.varying:
        x = (axes or ["method"])[0]
        yield plots.comparison(x, None if series == x else series)
    if any(row["angular_distance_mean"] is not None for row in rows):
        yield plots.bloch_circles(series)


@dataclass
class _Plots:
    rows: list[Row]
    keys: list[str]
    metric: str
    folder: Path

    @property
    def varying(self) -> list[str]:
        return [key for key in self.keys if len(self.values(key)) > 1]

    @property
    def title(self) -> str:
        if self.metric != "value":
            return label(self.metric)
        titles = {row["value_title"] for row in self.rows}
        return titles.pop() if len(titles) == 1 else "The objective's value"

    def is_numeric(self, key: str) -> bool:
        return all(isinstance(row[key], int | float) for row in self.rows)

    def values(self, key: str) -> list[Any]:
        values = list(dict.fromkeys(row[key] for row in self.rows))
        return sorted(values) if self.is_numeric(key) else values

    def panels(
        self, used: Sequence[str | None], rows: list[Row] | None = None
    ) -> tuple[dict[str, list[Row]], str]:
        """The rows, by their values of the keys that are not `used`; and a note on any left out."""
        groups: dict[tuple[Any, ...], list[Row]] = {}
        rest = [key for key in self.varying if key not in used]
        for row in rows or self.rows:
            groups.setdefault(tuple(row[key] for key in rest), []).append(row)
        every = list(groups)
        picks = np.linspace(0, len(every) - 1, min(len(every), MAX_PANELS)).round().astype(int)
        note = f" {len(picks)} of {len(every)} settings are shown." * (len(picks) < len(every))
        return {_title(rest, every[pick]): groups[every[pick]] for pick in picks}, note

    def series(self, key: str | None, rows: list[Row]) -> Iterator[tuple[int, str, list[Row]]]:
        if key is None:
            yield 0, "", rows
            return
        for index, value in enumerate(self.values(key)):
            if own := [row for row in rows if row[key] == value]:
                yield index, f"{key}={short(value)}", own

    def canvas(self, name: str, panels: dict[str, list[Row]], **options: Any) -> Any:
        size = (4.2, 2.9) if len(panels) <= 2 else (2.3, 2.1)
        return canvas(self.folder / name, len(panels), size=options.pop("size", size), **options)

    def convergence(self, key: str | None) -> Drawn:
        panels, note = self.panels([key])
        with self.canvas("convergence", panels) as axes:
            for axis, (title, rows) in zip(axes, panels.items(), strict=True):
                for index, name, own in self.series(key, rows):
                    table = draw_curve(axis, own[0]["folder"], self.metric, index, name)
                if self.metric == "angular_distance" and key in (None, "method"):
                    draw_bound(axis, table)
                axis.set_title(title)
            _label_first_column(axes, self.title)
        text = "Means over repeats; a band holds the middle half of the repeats."
        return "Convergence", text + note, self.folder / "convergence.png"

    def heat_map(self, x: str, y: str) -> Drawn:
        panels, note = self.panels([x, y])
        xs, ys, column = self.values(x), self.values(y), f"{self.metric}_mean"
        limits = {
            "vmin": min(row[column] for row in self.rows),
            "vmax": max(row[column] for row in self.rows),
        }
        with self.canvas(
            "heat_map", panels, size=(3.2, 2.6), columns=3, margins=(1.1, 0.6, 0.5, 0.55)
        ) as axes:
            for axis, (title, rows) in zip(axes, panels.items(), strict=True):
                grid = np.full((len(ys), len(xs)), np.nan)
                for row in rows:
                    grid[ys.index(row[y]), xs.index(row[x])] = row[column]
                image = axis.imshow(grid, origin="lower", aspect="auto", cmap="viridis", **limits)
                if max(grid.shape) <= 7:
                    for (i, j), value in np.ndenumerate(grid):
                        ink = "white" if image.norm(value) < 0.6 else "black"
                        axis.text(j, i, f"{value:.3f}", ha="center", va="center", color=ink, size=8)
                else:
                    axis.figure.colorbar(image, cax=axis.inset_axes((1.02, 0, 0.03, 1)))
                _name_ticks(axis.xaxis, xs)
                _name_ticks(axis.yaxis, ys)
                axis.set(title=f"{self.title}\n{title}".strip(), xlabel=label(x), ylabel=label(y))
        text = f"{self.title}: the mean at the last round."
        return "Heat map", text + note, self.folder / "heat_map.png"

    def comparison(self, x: str, key: str | None) -> Drawn:
        panels, note = self.panels([x, key])
        xs, numeric = self.values(x), self.is_numeric(x)
        is_distance = self.metric == "angular_distance"
        limit, limit_name = (
            ("shot_noise_bound", "Shot-noise bound")
            if is_distance
            else ("optimal_value" if self.metric == "value" else "optimal_success", "Optimum")
        )
        with self.canvas("comparison", panels) as axes:
            for axis, (title, rows) in zip(axes, panels.items(), strict=True):
                for index, name, own in self.series(key, rows):
                    own.sort(key=lambda row: xs.index(row[x]))
                    places = [row[x] if numeric else xs.index(row[x]) for row in own]
                    points = [
                        [row[f"{self.metric}_{part}"] for part in ("mean", "ci95_low", "ci95_high")]
                        for row in own
                    ]
                    style = {"color": colour(index), "linestyle": "-" if numeric else "none"}
                    draw_intervals(axis, places, points, label=name, **style)
                    if None not in (limits := [row[limit] for row in own]):
                        dashes = {} if numeric else {"linestyle": "none", "markersize": 16}
                        axis.plot(places, limits, label=limit_name, marker="_", **BOUND | dashes)
                if not numeric:
                    _name_ticks(axis.xaxis, xs)
                    axis.margins(x=0.2)
                elif xs[0] > 0 and xs[-1] >= 30 * xs[0]:
                    log_scale(axis, "x")
                axis.set(title=title, xlabel=label(x))
            _label_first_column(axes, self.title)
        text = "Means at the last round, with 95% intervals. Methods may differ in shots."
        return "Side by side", text + note, self.folder / "comparison.png"

    def bloch_circles(self, key: str | None) -> Drawn:
        panels, note = self.panels(
            [key], [row for row in self.rows if row["angular_distance_mean"] is not None]
        )
        options = {"size": (2.2, 2.2), "margins": (0.3, 0.3, 0.45, 0.1)}
        with self.canvas("bloch", panels, **options) as axes:
            for axis, (title, rows) in zip(axes, panels.items(), strict=True):
                turn = np.linspace(0, 2 * np.pi, 100)
                axis.plot(np.cos(turn), np.sin(turn), color="#bbbbbb", linewidth=0.8)
                for index, name, own in self.series(key, rows):
                    _draw_axes(axis, own[0]["folder"], 1 - 0.08 * index, colour(index), name)
                axis.text(0, 1.03, "z", ha="center", va="bottom")
                axis.text(1.04, 0, "x", va="center")
                axis.set(title=title, xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
                axis.set_axis_off()
        text = "Learned axes of up to 200 repeats, projected on the x-z plane; one ring a series."
        return "Learned and Helstrom axes", text + note, self.folder / "bloch.png"


def _draw_axes(axis: Any, folder: Path, radius: float, shade: str, name: str) -> None:
    learned = read_numbers(folder / "axes.csv")
    x, _, z = read_stored(folder / "summary.json")["helstrom_axis"]
    points = radius * learned["x"], radius * learned["z"]
    axis.plot(*points, ".", color=shade, alpha=0.5, markersize=4, label=name or "Learned")
    axis.plot([0, 1.1 * x], [0, 1.1 * z], color="black", linewidth=1, label="Helstrom axis")


def _title(keys: Sequence[str], values: Sequence[Any]) -> str:
    parts = [f"{key}={short(value)}" for key, value in zip(keys, values, strict=True)]
    return "\n".join(", ".join(parts[start : start + 2]) for start in range(0, len(parts), 2))


def _name_ticks(ticks: Any, values: Sequence[Any]) -> None:
    places = range(0, len(values), -(-len(values) // 7))
    ticks.set_ticks(places, [short(values[place], 12) for place in places])


def _label_first_column(axes: Sequence[Any], text: str) -> None:
    for axis in axes[::4]:
        axis.set_ylabel(text)
