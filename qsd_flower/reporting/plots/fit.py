"""A fit's confusion matrix and estimated states."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.quantum.ensemble import decode_entries
from qsd_flower.reporting.plots.canvas import canvas
from qsd_flower.reporting.words import short


def draw_confusion(summary: dict[str, Any], path: Path) -> Path:
    names, confusion = (
        [short(name, 12) for name in summary["labels"]],
        np.array(summary["confusion"]),
    )
    answers = [*names, "inconclusive"][: confusion.shape[1]]
    side = min(max(2.4, 0.42 * len(names)), 9)
    with canvas(path, size=(side, side), margins=(1.3, 0.3, 0.1, 1.0), formats=["png"]) as (axis,):
        axis.imshow(confusion, cmap="Blues", vmin=0, vmax=1)
        if len(names) <= 12:
            for (row, column), value in np.ndenumerate(confusion):
                ink = "white" if value > 0.6 else "black"
                axis.text(column, row, f"{value:z.2f}", ha="center", va="center", color=ink, size=8)
        axis.set_xticks(range(len(answers)), answers, rotation=45 * (max(map(len, answers)) > 3))
        axis.set_yticks(range(len(names)), names)
        axis.set(xlabel="Answer", ylabel="Prepared state")
    return path.with_suffix(".png")


def draw_states(summary: dict[str, Any], path: Path) -> Path:
    """Each state's real and imaginary part, side by side. One axes holds all, which is quick."""
    states = np.array([decode_entries(state, axes=2) for state in summary["states"]])
    columns, limit = min(len(states), 4), np.abs(states).max()
    rows = -(-len(states) // columns)
    with canvas(
        path, size=(2.4 * columns, 1.4 * rows), margins=(0.1, 0.8, 0.1, 0.1), formats=["png"]
    ) as (axis,):
        for index, (name, state) in enumerate(zip(summary["labels"], states, strict=True)):
            left, bottom = 2.4 * (index % columns), -1.4 * (index // columns)
            for x, part, title in [(left, state.real, "Re"), (left + 1.1, state.imag, "Im")]:
                extent = (x, x + 1, bottom, bottom + 1)
                image = axis.imshow(part, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent)
                axis.text(x + 0.5, bottom + 1.05, f"{title} {short(name, 10)}", ha="center")
                _name_basis(axis, len(state), x, bottom, with_rows=title == "Re")
        axis.set(xlim=(-0.3, 2.4 * columns - 0.1), ylim=(1.2 - 1.4 * rows, 1.3))
        axis.set_axis_off()
        axis.figure.colorbar(image, cax=axis.inset_axes((1, 0.1, 0.05 / columns, 0.8)))
    return path.with_suffix(".png")


def _name_basis(axis: Any, dimension: int, left: float, bottom: float, *, with_rows: bool) -> None:
    """Every basis state of up to four, and else the first and the last."""
    bits = (dimension - 1).bit_length()
    for index in range(dimension) if dimension <= 4 else (0, dimension - 1):
        name = f"{index:0{bits}b}" if dimension == 2**bits <= 16 else str(index)
        place = (index + 0.5) / dimension
        axis.text(left + place, bottom - 0.03, name, ha="center", va="top", size=6.5)
        if with_rows:
            axis.text(left - 0.03, bottom + 1 - place, name, ha="right", va="center", size=6.5)
