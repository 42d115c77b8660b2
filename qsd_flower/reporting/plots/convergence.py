"""A score against the round, or against the shots so far."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.reporting.plots.canvas import (
    BOUND,
    OPTIMUM,
    canvas,
    colour,
    draw_intervals,
    share_scale,
    spans_decades,
)
from qsd_flower.reporting.words import label
from qsd_flower.simulation.figures import DISTANCE, SUCCESS
from qsd_flower.store.results import with_value
from qsd_flower.store.tables import read_numbers

EXCESS = "excess_error"


def read_curves(folder: Path, optimum: float | None = None) -> dict[str, Any]:
    """`per_round.csv`; with the `optimum` of success, also the error above it."""
    table = read_numbers(folder / "per_round.csv")
    if optimum is not None:
        for part, other in {"mean": "mean", "q25": "q75", "q75": "q25"}.items():
            table[f"{EXCESS}_{part}"] = optimum - table[f"{SUCCESS}_{other}"]
    return table


def draw_curve(
    axis: Any, table: dict[str, Any], metric: str, index: int, name: str, x: str = "round"
) -> Any:
    """The mean over repeats, in a band that holds their middle half. Returns the means."""
    if f"{metric}_mean" not in table:  # the least error's value is its success
        metric = SUCCESS
    means, shade = table[f"{metric}_mean"], colour(index)
    marker = "o" if np.isfinite(means).sum() <= 5 else None
    axis.plot(table[x], means, color=shade, marker=marker, markersize=4, label=name)
    band = table[f"{metric}_q25"], table[f"{metric}_q75"]
    axis.fill_between(table[x], *band, color=shade, alpha=0.2, linewidth=0)
    axis.locator_params(axis="x", integer=True, nbins=5, steps=[1, 2, 5, 10], min_n_ticks=1)
    return means


def draw_bound(axis: Any, table: dict[str, Any], x: str = "round") -> bool:
    """Returns whether there is one."""
    if has_bound := bool((table["shot_noise_bound"] >= 0).any()):
        axis.plot(table[x], table["shot_noise_bound"], label="Shot-noise bound", **BOUND)
    return has_bound


def draw_run(folder: Path, summary: dict[str, Any]) -> None:
    table = read_curves(folder, summary["optimal_success"])
    titles = {key: label(key) for key in [DISTANCE] if summary[key]}
    limit, has_own = summary.get("limit"), "objective" in summary
    if not summary.get("test_shots") and spans_decades(table.get(f"{EXCESS}_mean", ())):
        titles[EXCESS] = f"Success short of the optimum, {summary['optimal_success']:.4f}"
    elif summary[SUCCESS] or not titles:
        titles["value"] = summary["value_title"] if has_own else label(SUCCESS)
    if limit and limit["value"] is not None:
        titles["limited"] = limit["title"]
    summary = with_value(summary)
    name = f"{summary['method']}: mean and middle half of {summary['repeats']:,} repeats"
    sizes: dict[str, Any] = {"size": (2.8, 2.7), "margins": (0.8, 0.2, 0.2, 0.9)}
    if len(titles) == 1:
        sizes["size"] = (4.2, 2.7)
    with canvas(folder / "convergence", len(titles), formats=["png"], once=True, **sizes) as axes:
        for axis, (metric, title) in zip(axes, titles.items(), strict=True):
            levels = draw_curve(axis, table, metric, 0, name)
            axis.set(xlabel="Round (shots so far)", ylabel=title)
            axis.xaxis.set_major_formatter(lambda round_, _: _with_shots(round_, table["shots"]))
            if metric == DISTANCE and draw_bound(axis, table):
                levels = [*levels, *table["shot_noise_bound"]]
            if metric in (DISTANCE, EXCESS):
                share_scale([axis], "y", levels)
                continue
            mean, ci95, level = summary["value"], summary["value_ci95"], summary["optimal_value"]
            if limit and metric == "limited":
                mean, ci95, level = limit["value"], limit["ci95"], limit["most"]
            if summary.get("test_shots") and mean is not None:
                point = [mean, *ci95]
                text = "Measured after the last round, with its 95% interval"
                draw_intervals(axis, [summary["rounds"]], [point], color=colour(1), label=text)
            if level is not None:
                axis.axhline(
                    level, **BOUND | {"label": "Limit"} if metric == "limited" else OPTIMUM
                )


def _with_shots(round_: float, shots: Any) -> str:
    is_round = round_ % 1 == 0 and 1 <= round_ <= len(shots)
    return f"{round_:g}\n({shots[int(round_) - 1]:,.0f})" if is_round else ""
