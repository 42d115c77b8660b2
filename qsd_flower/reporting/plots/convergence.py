"""A score against the round."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import BOUND, canvas, colour, draw_intervals, label
from qsd_flower.store.tables import read_numbers


def draw_curve(axis: Any, folder: Path, metric: str, index: int, name: str) -> dict[str, Any]:
    """The mean over repeats, in a band that holds their middle half. Returns the table."""
    table = read_numbers(folder / "per_round.csv")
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
    metrics = [key for key in ("angular_distance", "success_probability") if summary[key]]
    metrics = metrics or ["success_probability"]
    name = f"{summary['method']}: mean and middle half of {summary['repeats']:,} repeats"
    with canvas(
        folder / "convergence", len(metrics), size=(3.6, 2.6), formats=["png"], once=True
    ) as axes:
        for axis, metric in zip(axes, metrics, strict=True):
            table = draw_curve(axis, folder, metric, 0, name)
            axis.set_ylabel(label(metric))
            if metric == "angular_distance":
                draw_bound(axis, table)
                axis.set_ylim(bottom=0)
                continue
            if summary.get("test_shots") and (success := summary[metric]):
                point = [success["mean"], *success["ci95"]]
                name = "Measured after the last round, with its 95% interval"
                draw_intervals(axis, [summary["rounds"]], [point], color=colour(1), label=name)
            if (optimum := summary["optimal_success"]) is not None:
                axis.axhline(optimum, label="Optimum", **BOUND | {"linestyle": ":"})
