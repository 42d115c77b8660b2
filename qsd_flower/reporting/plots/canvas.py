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
from matplotlib.lines import Line2D

from qsd_flower.store.ownership import publish

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#999933"]
BOUND = {"color": "black", "linestyle": "--", "linewidth": 1}
OPTIMUM = BOUND | {"linestyle": ":", "label": "Optimum"}
STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # the first is far quicker to embed in a PDF
    "font.size": 10,
    "axes.titlesize": 10,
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
    gaps: tuple[float, float] | None = None,
    formats: Sequence[str] = ("png", "pdf"),
    once: bool = False,
    **options: Any,
) -> Iterator[list[Any]]:
    """Yields the axes, then saves them, with one legend below, as `path` in each format.

    `size` and `margins` (left, right, top, bottom) are a panel's, in inches; with `gaps` between
    panels, the margins are the figure's. They are fixed because Matplotlib's layout engines take
    longer than the drawing. A user's file keeps its name, and `published` finds ours, unless it is
    drawn only `once`.
    """
    columns = min(panels, columns)
    rows = math.ceil(panels / columns)
    left, right, top, bottom = margins
    across, down = gaps or (left + right, top + bottom)
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        grid = figure.add_gridspec(rows, columns, wspace=across / size[0], hspace=down / size[1])
        axes = [figure.add_subplot(grid[index], **options) for index in range(panels)]
        yield axes

        entries = {
            label: handle
            for axis in axes
            for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
        }
        entries = dict(sorted(entries.items(), key=lambda entry: _is_reference(entry[1])))
        width = left + columns * (size[0] + across) - across + right
        widths = [0.72 + 0.064 * len(entry) for entry in entries] or [1]
        per_line = len(widths) if sum(widths) < width else max(1, int(width / max(widths)))
        legend = 0.22 * math.ceil(len(entries) / per_line) + 0.05
        height = top + rows * (size[1] + down) - down + bottom + legend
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


def _is_reference(handle: Any) -> bool:
    return isinstance(handle, Line2D) and handle.get_color() == BOUND["color"]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def log_scale(axis: Any, which: str, low: float, high: float) -> None:
    """With plain numbers as tick labels."""
    axis.set(**{f"{which}lim": (low, high)})
    axis.set(**{f"{which}scale": "log"})
    ticks = getattr(axis, f"{which}axis")
    most = 4 if which == "x" and axis.get_gridspec().ncols > 2 else 7
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in [(1, 2, 5), (1, 3), (1,)]:
        places = [one * 10.0**power for power in powers for one in steps]
        if len(places := [place for place in places if low <= place <= high]) <= most:
            break
    ticks.set_major_locator(mpl.ticker.FixedLocator(places, nbins=most))
    ticks.set_major_formatter(mpl.ticker.EngFormatter(sep="") if low >= 1 else "{x:g}")
    ticks.set_minor_locator(mpl.ticker.NullLocator())


def spans_decades(levels: Any) -> bool:
    finite = np.array(levels, float)[np.isfinite(np.array(levels, float))]
    return bool(len(finite) and finite.min() > 1e-12 and finite.max() >= 8 * finite.min())


def share_scale(axes: Sequence[Any], which: str, levels: Any = (), margin: float = 1.6) -> None:
    """One range for all. It is logarithmic if `levels` span decades, and then ends near them."""
    if spans_decades(levels):
        for axis in axes:
            log_scale(axis, which, np.nanmin(levels) / margin, np.nanmax(levels) * margin)
    elif len(axes) > 1:
        ends = [getattr(axis, f"get_{which}lim")() for axis in axes if axis.has_data()]
        for axis in axes if ends else ():
            axis.set(**{f"{which}lim": (np.min(ends), np.max(ends))})


def draw_intervals(axis: Any, x: Any, points: Sequence[Any], **style: Any) -> None:
    """`points` are (mean, low, high); one repeat has no interval, and None for its ends."""
    means, lows, highs = np.array(points, float).T
    errors = np.nan_to_num([means - lows, highs - means]).clip(0)
    axis.errorbar(x, means, errors, marker="o", markersize=4, capsize=2, **style)
