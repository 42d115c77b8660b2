"""A score against the round."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import BOUND, canvas, colour, draw_intervals, label
from qsd_flower.store.results import with_value
from qsd_flower.store.tables import read_numbers


def draw_curve(axis: Any, folder: Path, metric: str, index: int, name: str) -> dict[str, Any]:
    """The mean over repeats, in a band that holds their middle half. Returns the table."""
    table = read_numbers(folder / "per_round.csv")
    if f"{metric}_mean" not in table:  # the least error's value is its success
        metric = "success_probability"
    rounds, shade = table["round"], colour(index)
    marker = "o" if np.isfinite(table[f"{metric}_mean"]).sum() <= 5 else None
    axis.plot(rounds, table[f"{metric}_mean"], color=shade, marker=marker, label=name)
    band = table[f"{metric}_q25"], table[f"{metric}_q75"]
    axis.fill_between(rounds, *band, color=shade, alpha=0.2, linewidth=0)
    axis.set_xlabel("Round")
    axis.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    return table


def draw_bound(axis: Any, table: dict[str, Any]) -> None:
    if (table["shot_noise_bound"] >= 0).any():
        axis.plot(table["round"], table["shot_noise_bound"], label="Shot-noise bound", **BOUND)


def draw_run(folder: Path, summary: dict[str, Any]) -> None:
    titles = {key: label(key) for key in ["angular_distance"] if summary[key]}
    limit, has_own = summary.get("limit"), "objective" in summary
    if summary["success_probability"] or not titles:
        titles["value"] = summary["value_title"] if has_own else label("success_probability")
    if limit and limit["value"] is not None:
        titles["limited"] = limit["title"]
    summary, metrics = with_value(summary), list(titles)
    name = f"{summary['method']}: mean and middle half of {summary['repeats']:,} repeats"
    with canvas(
        folder / "convergence", len(metrics), size=(3.6, 2.6), formats=["png"], once=True
    ) as axes:
        for axis, metric in zip(axes, metrics, strict=True):
            table = draw_curve(axis, folder, metric, 0, name)
            axis.set_ylabel(titles[metric])
            if metric == "angular_distance":
                draw_bound(axis, table)
                axis.set_ylim(bottom=0)
                continue
            mean, ci95, level = summary["value"], summary["value_ci95"], summary["optimal_value"]
            if limit and metric == "limited":
                mean, ci95, level = limit["value"], limit["ci95"], limit["most"]
            if summary.get("test_shots") and mean is not None:
                point = [mean, *ci95]
                text = "Measured after the last round, with its 95% interval"
                draw_intervals(axis, [summary["rounds"]], [point], color=colour(1), label=text)
            if level is not None:
                text, line = ("Limit", "--") if metric == "limited" else ("Optimum", ":")
                axis.axhline(level, label=text, **BOUND | {"linestyle": line})
