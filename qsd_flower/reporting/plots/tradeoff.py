"""Success against error, or the ROC curve, with the measurement that was returned."""

from pathlib import Path

from qsd_flower.files import read_document


def draw_tradeoff(folder: Path) -> Path | None:
    """From the folder's `tradeoff.json`, if it has one."""
    if not (path := folder / "tradeoff.json").exists():
        return None
    from qsd_flower.reporting.plots.canvas import BOUND, canvas, colour

    stored = read_document(path)
    with canvas(figure := folder / "tradeoff") as (axis,):
        axis.plot(stored["x"], stored["y"], color=colour(0), label=f"Optimum, {stored['basis']}")
        if stored["limit"] is not None:
            axis.axvline(stored["limit"], **BOUND, label="Limit")
        point = stored["point"]
        errors = {
            f"{key}err": [[max(point[key] - ends[0], 0)], [max(ends[1] - point[key], 0)]]
            for key in "xy"
            if (ends := point[f"{key}_ci95"])
        }
        style = {"fmt": "o", "color": colour(1), "capsize": 2, "clip_on": False, "zorder": 3}
        axis.errorbar(point["x"], point["y"], **errors, **style, label=point["title"])
        axis.set(xlabel=stored["x_title"], ylabel=stored["y_title"])
        axis.set_xlim(left=0)
    return figure
