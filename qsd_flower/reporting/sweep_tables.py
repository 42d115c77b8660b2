"""A sweep's results and paired differences, as tables of cells with the header first."""

import math
from collections.abc import Sequence
from typing import Any

from qsd_flower.federation.schedule import enough
from qsd_flower.reporting.words import label, setting
from qsd_flower.store.comparison import Difference, is_of_method
from qsd_flower.store.identity import Config
from qsd_flower.store.sweep_index import Row, SweepIndex

Table = list[list[Any]]
RESULTS = "Means over repeats at the last round, with 95% intervals."
DIFFERENCES = "Each method less the baseline, paired by repeat, with 95% intervals."
COLUMNS = {
    "angular_distance_mean": "Distance (rad)",
    "shot_noise_bound": "Bound",
    "success_probability_mean": "Success",
    "optimal_success": "Optimum",
    "own_success_mean": "On own states",
    "own_optimum": "Own optimum",
    "pooled_success_mean": "On pooled states",
    "pooled_optimum": "Pooled optimum",
    "value_title": "Figure",
    "value_mean": "Value",
    "optimal_value": "Optimum",
    "inconclusive_probability": "Inconclusive",
    "limit_most": "Limit",
    "limit_value": "Reached",
    "limit_share_within": "Share within",
    "shots": "Shots",
    "messages": "Messages",
    "bytes_sent": "Bytes sent",
}
COUNTS = ("shots", "messages", "bytes_sent")


def results_table(rows: Sequence[Row], keys: Sequence[str]) -> Table:
    shown = [key for key in COLUMNS if any(row.get(key) is not None for row in rows)]
    if "value_title" in shown:
        shown = [key for key in shown if key not in ("success_probability_mean", "optimal_success")]
    return [
        [*map(label, keys), *(COLUMNS[key] for key in shown)],
        *([*_settings(row, keys), *(_figure(row, key) for key in shown)] for row in rows),
    ]


def differences_table(differences: Sequence[Difference], keys: Sequence[str]) -> Table:
    """One line for each pair of jobs."""
    metrics = list(dict.fromkeys(one.metric for one in differences))
    others = [key for key in keys if not is_of_method(key)]
    titles = [f"Difference in {COLUMNS[f'{metric}_mean'].lower()}" for metric in metrics]
    pairs: dict[tuple[str, str], dict[str, Difference]] = {}
    for one in differences:
        pairs.setdefault((one.row["job"], one.baseline["job"]), {})[one.metric] = one
    table = [[*map(label, others), "Method", "Baseline", *titles, "Shots"]]
    for by_metric in pairs.values():
        pair = next(iter(by_metric.values()))
        sides = pair.row, pair.baseline
        shots = [f"{side['shots']:,.0f}" for side in sides]
        table.append(
            [
                *_settings(pair.row, others),
                *(_method(side, keys) for side in sides),
                *(_signed(by_metric.get(metric)) for metric in metrics),
                f"{shots[0]} each" if pair.has_equal_shots else " against ".join(shots),
            ]
        )
    return table


def notes_on_shots(differences: Sequence[Difference], index: SweepIndex) -> list[str]:
    """For each two methods whose shots differ: why, and what would make them equal."""
    notes: dict[tuple[str, str], str] = {}
    for one in differences:
        names = one.row["method"], one.baseline["method"]
        if not one.has_equal_shots and names not in notes:
            sides = [_Spender(row, index.config(row["job"])) for row in (one.row, one.baseline)]
            fewer, more = sorted(sides, key=lambda side: side.rate)
            notes[names] = (
                f"Shots are not equal. For each sample, {more} and {fewer}. {_remedy(fewer, more)}"
            )
    return list(notes.values())


class _Spender:
    """A job's method, and the `rate` of its shots for each sample."""

    def __init__(self, row: Row, config: Config) -> None:
        samples, self.name, self.fields = config["samples"], row["method"], config["method"]
        total = sum(samples) if isinstance(samples, list) else samples * config["clients"]
        asked = enough(config["participation"], config["clients"]) / config["clients"]
        self.rate, self.shots = row["shots"] / (total * asked), self.fields.get("shots")

    def __str__(self) -> str:
        causes = [
            f"{key}={self.fields[key]}" for key in ("gradient", "shots") if key in self.fields
        ]
        return f"{self.name} takes {self.rate:.3g}" + f" ({', '.join(causes)})" * bool(causes)


def _remedy(fewer: _Spender, more: _Spender) -> str:
    for side, other, gradient in [(fewer, more, "two_shot"), (more, fewer, "spsa")]:
        if side.fields.get("gradient") and side.shots and math.isclose(2 * side.shots, other.rate):
            return f"method.gradient={gradient} makes them equal."
    if fewer.shots and fewer.rate and (shots := fewer.shots * more.rate / fewer.rate).is_integer():
        return f"Add an equal job with method={fewer.name} method.shots={shots:.0f} and this out."
    return "Choose method.gradient=spsa, which takes two circuits a sample, and set method.shots."


def _method(row: Row, keys: Sequence[str]) -> str:
    own = [key for key in keys if key.startswith("method.") and row[key] is not None]
    return ", ".join(setting(key, row[key]) for key in ["method", *own])


def _settings(row: Row, keys: Sequence[str]) -> list[str]:
    return ["–" if row[key] is None else str(row[key]) for key in keys]


def _signed(difference: Difference | None) -> str:
    """With two digits of the interval's width, since near the optimum differences are small."""
    if difference is None:
        return "–"
    if difference.ci95 is None:
        return f"{difference.mean:+z.4f}"
    low, high = difference.ci95
    places = min(max(4, 1 - math.floor(math.log10(high - low or 1))), 8)
    return f"{difference.mean:+z.{places}f} ({low:+z.{places}f} to {high:+z.{places}f})"


def _figure(row: Row, key: str) -> Any:
    low, high = (row.get(key.replace("_mean", f"_ci95_{end}")) for end in ("low", "high"))
    if key.endswith("_mean") and low is not None and high is not None:
        return f"{row[key]:.4f} ({low:.4f} to {high:.4f})"
    return f"{row[key]:,.0f}" if key in COUNTS and row.get(key) is not None else row.get(key)
