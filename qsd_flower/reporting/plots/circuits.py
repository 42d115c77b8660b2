"""Success against the number of two-qubit gates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qsd_flower.quantum.export import CircuitFigures
from qsd_flower.reporting.plots.canvas import BOUND, canvas, colour, label


def draw_circuits(
    path: Path, rows: Sequence[Mapping[str, Any]], chosen: CircuitFigures, optimum: float
) -> None:
    curves = {"success_probability": "Without gate noise"}
    if chosen.backend:
        curves["backend_success"] = f"Predicted on {chosen.backend}"
    with canvas(path, once=True) as (axis,):
        gates = [row["two_qubit_gates"] for row in rows]
        for index, (key, name) in enumerate(curves.items()):
            axis.plot(
                gates, [row[key] for row in rows], "o-", ms=3, color=colour(index), label=name
            )
        axis.axhline(optimum, label="Optimum", **BOUND | {"linestyle": ":"})
        ring = {"ms": 10, "mfc": "none", "color": "black", "label": "Exported"}
        axis.plot(chosen.two_qubit_gates, chosen.promise, "o", **ring)
        axis.set(xlabel="Two-qubit gates", ylabel=label("success_probability"))
        axis.locator_params(axis="x", integer=True, min_n_ticks=1)
