"""The figure of an experiment file."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from qsd_flower.reporting.plots.canvas import (
    BOUND,
    canvas,
    colour,
    draw_intervals,
    log_scale,
    share_scale,
)
from qsd_flower.reporting.plots.convergence import draw_curve
from qsd_flower.reporting.words import label, setting, short
from qsd_flower.store.experiment import Case, Experiment
from qsd_flower.store.results import RunResult
from qsd_flower.store.tables import read_numbers

Results = Sequence[tuple[Case, RunResult]]
PUBLISHED = {"color": "black", "marker": "D", "markersize": 4, "linestyle": "none", "zorder": 5}


def draw_experiment(experiment: Experiment, runs: Sequence[RunResult], path: Path) -> Path:
    results = list(zip(experiment.cases(), runs, strict=True))
    panels = len(experiment.panels)
    with canvas(path, panels, size=(4.6, 2.9) if panels == 1 else (2.9, 2.6)) as axes:
        for index, axis in enumerate(axes):
            axis.set_ylabel(label(experiment.metric) if index == 0 else "")
            own = [result for result in results if result[0].panel == index]
            PLOTS[experiment.plot](
                axis, experiment.metric, experiment.panels[index].columns[0], own
            )
        if experiment.plot == "lines":
            levels = [level for _, run in results for level in _levels(run, experiment.metric)]
            share_scale(axes, "y", levels)
        if panels == 1:
            axes[0].set_title(experiment.title)
    return path.with_name(f"{path.name}.png")


def _boxes(axis: Any, metric: str, x: str, results: Results) -> None:
    parts = {"whislo": "q05", "q1": "q25", "med": "median", "q3": "q75", "whishi": "q95"}
    boxes = []
    for case, run in results:
        table = read_numbers(run.out / "per_round.csv")
        box = {part: table[f"{metric}_{name}"][-1] for part, name in parts.items()}
        boxes.append(box | {"label": short(case.varied[x])})
    axis.bxp(
        boxes,
        showfliers=False,
        patch_artist=True,
        boxprops={"facecolor": "#cce3f0", "edgecolor": colour(0)},
        medianprops={"color": colour(0), "linewidth": 1.5},
        whiskerprops={"color": colour(0)},
        capprops={"color": colour(0)},
        label="Measured: 5, 25, 50, 75, 95%",
    )
    published = [case.published for case, _ in results]
    axis.plot(range(1, len(boxes) + 1), published, label="Published median", **PUBLISHED)
    axis.set(xlabel=label(x), ylim=(0, None))


def _curves(axis: Any, metric: str, x: str, results: Results) -> None:
    for index, (case, run) in enumerate(results):
        table = read_numbers(run.out / "per_round.csv")
        name = ", ".join(setting(*pair) for pair in case.varied.items()) or case.name
        draw_curve(axis, table, metric, index, f"{name}: mean, middle half")
    last = table["round"][-1]
    axis.errorbar(
        last, case.published, case.published_sd, capsize=3, label="Published mean ± sd", **PUBLISHED
    )
    axis.set(xlabel=f"Round of {run.config['sync_every']} steps", ylim=(0, None))


def _agreement(axis: Any, metric: str, x: str, results: Results) -> None:
    for index, method in enumerate(dict.fromkeys(case.settings["method"] for case, _ in results)):
        own = [(case, run) for case, run in results if case.settings["method"] == method]
        published, style = (
            [case.published for case, _ in own],
            {"color": colour(index), "linestyle": "none"},
        )
        draw_intervals(axis, published, _points(own, metric), label=method, **style)
    axis.axline((results[0][0].published,) * 2, slope=1, label="Equal", **BOUND)
    axis.set(xlabel="Published success", ylabel="Measured success")


def _lines(axis: Any, metric: str, x: str, results: Results) -> None:
    for index, (name, group) in enumerate(groupby(results, lambda result: result[0].series)):
        own = list(group)
        if len(own) == 1:
            level = own[0][1].summary[metric]["mean"]
            axis.axhline(level, color=colour(index), linestyle="--", label=name)
            continue
        places = [run.shots if x == "samples" else case.varied[x] for case, run in own]
        draw_intervals(axis, places, _points(own, metric), color=colour(index), label=name)
    if None not in (bounds := [run.shot_noise_bound for _, run in own]):
        axis.plot(places, bounds, label="Shot-noise bound", **BOUND)
    axis.set_xlabel(label("shots" if x == "samples" else x))
    if min(places) > 0 and max(places) >= 10 * min(places):
        log_scale(axis, "x", min(places) / 1.2, max(places) * 1.2)
    elif all(isinstance(place, int) for place in places):
        axis.locator_params(axis="x", integer=True)


def _levels(run: RunResult, metric: str) -> list[float]:
    """What the scale must hold. An interval may reach 0, and so leave it below."""
    statistics = run.summary[metric]
    levels = [statistics["mean"], *(statistics["ci95"] or ())[1:], run.shot_noise_bound]
    return list(filter(None, levels))


def _points(results: Results, metric: str) -> list[Any]:
    statistics = [run.summary[metric] for _, run in results]
    return [(one["mean"], *(one["ci95"] or (None, None))) for one in statistics]


PLOTS = {"boxes": _boxes, "curves": _curves, "agreement": _agreement, "lines": _lines}
