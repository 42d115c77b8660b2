"""A reproduction's folder: `reproduction.json`, and `comparison.csv`, made from it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qsd_flower.components import convert
from qsd_flower.errors import InputError
from qsd_flower.files import encode_table, write_json
from qsd_flower.store.experiment import Case, Experiment
from qsd_flower.store.folders import refuse_to_overwrite
from qsd_flower.store.ownership import adopt, publish
from qsd_flower.store.results import RunResult, load_run, read_stored
from qsd_flower.store.summary import FORMAT_VERSION
from qsd_flower.store.sweep_index import job_folder

if TYPE_CHECKING:
    import pandas as pd

INDEX, TABLE = "reproduction.json", "comparison.csv"


@dataclass(frozen=True)
class Reproduction:
    """`rows` are those of `comparison.csv`; `runs` has each experiment's, case by case."""

    out: Path
    experiments: dict[str, Experiment]
    runs: dict[str, list[RunResult]]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"experiment": name, **_compare(experiment, case, run)}
            for name, experiment in self.experiments.items()
            for case, run in zip(experiment.cases(), self.runs[name], strict=True)
        ]

    @property
    def comparison(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def write_comparison(self) -> None:
        publish(self.out / TABLE, encode_table(self.rows))


def claim_reproduction(folder: Path) -> None:
    """The folder may hold a reproduction, but no other result."""
    if not (folder / INDEX).exists():
        return refuse_to_overwrite(folder, ["summary.json", "sweep.json"])
    _entries(folder)
    # Version 1 kept no manifest. Its table is ours if it says what the stored jobs do.
    with suppress(OSError, InputError):
        if (folder / TABLE).read_bytes() == encode_table(load_reproduction(folder).rows):
            adopt(folder / TABLE)


def add_experiment(
    folder: Path, name: str, experiment: Experiment, jobs: Sequence[str | None]
) -> None:
    stored = _entries(folder) if (folder / INDEX).exists() else {}
    stored[name] = {"definition": msgspec.to_builtins(experiment), "jobs": jobs}
    write_json(folder / INDEX, {"format_version": FORMAT_VERSION, "experiments": stored})


def load_reproduction(folder: Path) -> Reproduction:
    stored = _entries(folder)
    return Reproduction(
        folder,
        {name: convert(entry["definition"], Experiment) for name, entry in stored.items()},
        {
            name: [load_run(job_folder(folder / name, job)) for job in entry["jobs"]]
            for name, entry in stored.items()
        },
    )


def _entries(folder: Path) -> dict[str, Any]:
    if not isinstance(entries := read_stored(folder / INDEX).get("experiments"), dict):
        raise InputError(f"{folder / INDEX} lists no experiments")
    return entries


def _compare(experiment: Experiment, case: Case, run: RunResult) -> dict[str, Any]:
    statistics, is_median = run.summary[experiment.metric], experiment.statistic == "median"
    measured = statistics[experiment.statistic]
    low, high = statistics["median_ci95" if is_median else "ci95"] or (None, None)
    verdict = None
    if case.published is not None and low is not None:
        gap, margin = abs(measured - case.published) - experiment.reading_error, (high - low) / 2
        # The published value is a sample too, and a smaller one.
        both = margin * (1 + run.summary["repeats"] / experiment.published_repeats) ** 0.5
        verdict = "agrees" if gap <= margin else "within their error" if gap <= both else "differs"
    return {
        "case": case.name,
        "quantity": f"{experiment.statistic} {experiment.metric.replace('_', ' ')}",
        "published": case.published,
        "measured": measured,
        "ci95_low": low,
        "ci95_high": high,
        "verdict": verdict,
        "shot_noise_bound": run.shot_noise_bound if experiment.plot == "lines" else None,
        "shots": run.shots,
    }
