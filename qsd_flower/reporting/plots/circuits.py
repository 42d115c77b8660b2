"""The objective's value against the number of two-qubit gates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qsd_flower.quantum.export import CircuitFigures
from qsd_flower.reporting.plots.canvas import OPTIMUM, canvas, colour
from qsd_flower.reporting.words import label


def draw_circuits(
    path: Path, rows: Sequence[Mapping[str, Any]], chosen: CircuitFigures, optimum: float
) -> None:
    keys = (
        ("value", "backend_value") if chosen.title else ("success_probability", "backend_success")
    )
    curves = {keys[0]: "Without gate noise"}
    if chosen.backend:
        curves[keys[1]] = f"Predicted on {chosen.backend}"
    with canvas(path, once=True) as (axis,):
        gates = [row["two_qubit_gates"] for row in rows]
        for index, (key, name) in enumerate(curves.items()):
            axis.plot(
                gates, [row[key] for row in rows], "o-", ms=3, color=colour(index), label=name
            )
        if chosen.inconclusive_probability is not None:
            rest = [row["inconclusive_probability"] for row in rows]
            axis.plot(gates, rest, "s--", ms=3, color=colour(2), label="Inconclusive")
        axis.axhline(optimum, **OPTIMUM)
        ring = {"ms": 10, "mfc": "none", "color": "black", "label": "Exported"}
        exported = getattr(chosen, keys[bool(chosen.backend)])
        axis.plot(chosen.two_qubit_gates, exported, "o", **ring)
        axis.set(xlabel="Two-qubit gates", ylabel=chosen.title or label("success_probability"))
        axis.locator_params(axis="x", integer=True, min_n_ticks=1)
