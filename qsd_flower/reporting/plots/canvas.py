"""The look that all figures share, and saving them."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from qsd_flower.store.ownership import publish

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#999933"]
BOUND = {"color": "black", "linestyle": "--", "linewidth": 1}
LABELS = {
    "angular_distance": "Distance to the Helstrom axis (rad)",
    "success_probability": "Success probability",
    "sigma": "Imbalance σ",
    "noise.p": "Depolarising noise p",
    "class_ratio": "Share of class A",
    "samples": "Samples per client",
    "clients": "Clients",
    "sync_every": "Steps per round",
    "shots": "Shots",
    "privacy.epsilon": "Privacy loss ε",
    "faults.labs": "Faulty labs",
    "faults.offset": "Angle error of the faulty labs (rad)",
}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's label stays text
    "pdf.fonttype": 42,
}
SAVING: dict[str, Any] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # quicker, for a larger file
    "pdf": {"metadata": {"CreationDate": None}},  # so that the same figure is the same file
}


@contextmanager
def canvas(
    path: Path,
    panels: int = 1,
    *,
    size: tuple[float, float] = (4.2, 2.9),
    columns: int = 4,
    margins: tuple[float, float, float, float] = (0.7, 0.15, 0.35, 0.55),
    formats: Sequence[str] = ("png", "pdf"),
    once: bool = False,
    **options: Any,
) -> Iterator[list[Any]]:
    """Yields the axes, then saves them, with one legend below, as `path` in each format.

    `size` and `margins` (left, right, top, bottom) are a panel's, in inches. They are fixed
    because Matplotlib's layout engines take longer than the drawing. A user's file keeps its name,
    and `published` finds ours, unless it is drawn only `once`.
    """
    columns = min(panels, columns)
    rows = math.ceil(panels / columns)
    left, right, top, bottom = margins
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        grid = figure.add_gridspec(
            rows, columns, wspace=(left + right) / size[0], hspace=(top + bottom) / size[1]
        )
        axes = [figure.add_subplot(grid[index], **options) for index in range(panels)]
        yield axes

        entries = {
            label: handle
            for axis in axes
            for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
        }
        width = columns * (left + size[0] + right)
        per_line = max(1, int(width / (0.6 + 0.075 * max(map(len, entries), default=1))))
        legend = 0.22 * math.ceil(len(entries) / per_line) + 0.05
        height = rows * (top + size[1] + bottom) + legend
        figure.set_size_inches(width, height)
        grid.update(
            left=left / width,
            right=1 - right / width,
            top=1 - top / height,
            bottom=(bottom + legend) / height,
        )
        for axis in axes:
            axis.set_subplotspec(axis.get_subplotspec())
        if entries:
            figure.legend(list(entries.values()), list(entries), loc="lower center", ncols=per_line)
        path.parent.mkdir(exist_ok=True)
        for suffix in formats:
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=150, **SAVING[suffix])
            publish(path.with_name(f"{path.name}.{suffix}"), content.getvalue(), once=once)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(key: str) -> str:
    return LABELS.get(key, key)


def short(value: Any, limit: int = 24) -> str:
    """The end of a long value, which is where paths differ."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text if len(text) <= limit else f"…{text[1 - limit :]}"


def log_scale(axis: Any, which: str) -> None:
    """With plain numbers as tick labels."""
    axis.set(**{f"{which}scale": "log"})
    ticks = getattr(axis, f"{which}axis")
    low, high = ticks.get_data_interval()
    ticks.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    ticks.set_major_formatter("{x:g}")
    ticks.set_minor_locator(mpl.ticker.NullLocator())


def draw_intervals(axis: Any, x: Any, points: Sequence[Any], **style: Any) -> None:
    """`points` are (mean, low, high); one repeat has no interval, and None for its ends."""
    means, lows, highs = np.array(points, float).T
    errors = np.nan_to_num([means - lows, highs - means]).clip(0)
    axis.errorbar(x, means, errors, marker="o", markersize=4, capsize=2, **style)
