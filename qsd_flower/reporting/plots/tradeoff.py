"""Success against error, or the ROC curve, with the measurement that was returned."""

from pathlib import Path

from qsd_flower.files import read_document
from qsd_flower.store.ownership import published


def draw_tradeoff(folder: Path) -> Path | None:
    """From the folder's `measurement.json`, if that has one."""
    if not (stored := read_document(folder / "measurement.json").get("tradeoff")):
        return None
    from qsd_flower.reporting.plots.canvas import BOUND, canvas, colour

    with canvas(figure := folder / "tradeoff") as (axis,):
        curve = stored["curve"]
        axis.plot(curve["x"], curve["y"], color=colour(0), label=curve["title"])
        if stored["limit"] is not None:
            axis.axvline(stored["limit"], **BOUND, label="Limit")
        point = stored["point"]
        errors = {
            f"{key}err": [[max(point[key] - ends[0], 0)], [max(ends[1] - point[key], 0)]]
            for key in "xy"
            if (ends := point.get(f"{key}_ci95"))
        }
        style = {"fmt": "o", "color": colour(1), "capsize": 2, "clip_on": False, "zorder": 3}
        axis.errorbar(point["x"], point["y"], **errors, **style, label=point["title"])
        axis.set(xlabel=stored["axes"][0], ylabel=stored["axes"][1])
        axis.set_xlim(left=0)
    return published(figure.with_suffix(".png"))
