"""`tradeoff` in `measurement.json`: the curve of which a limit picks one point, and that point."""

from collections.abc import Mapping
from typing import Any

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives import curves
from qsd_flower.quantum.objectives.limited import NeymanPearson
from qsd_flower.quantum.objectives.objective import Objective


def tradeoff_note(
    objective: Objective,
    states: Array,
    priors: Array,
    figures: Mapping[str, Any],
    *,
    line: str,
    dot: str,
) -> dict[str, Any]:
    """Empty for an objective with no such curve. `figures` has a summary's keys."""
    if figures.get("value") is None:
        return {}
    if isinstance(objective, NeymanPearson):
        titles, (x, y) = ("False alarms", "Detection"), curves.roc(states)
    elif objective.has_inconclusive:
        titles, (x, y) = ("Error", "Success"), curves.success_against_error(states, priors)
    else:
        return {}
    if limit := figures.get("limit"):
        point = {"x": limit["value"], "x_ci95": limit.get("ci95")}
        point |= {"y": figures["value"], "y_ci95": figures.get("value_ci95")}
    else:
        success = figures["success_probability"]
        success = success["mean"] if isinstance(success, Mapping) else success
        point = {"x": max(1 - success - figures["inconclusive_probability"], 0), "y": success}
    curve = {"title": line, "x": x.tolist(), "y": y.tolist()}
    drawn = {"axes": titles, "curve": curve, "point": {"title": dot, **point}}
    return {"tradeoff": drawn | {"limit": limit["most"] if limit else None}}
