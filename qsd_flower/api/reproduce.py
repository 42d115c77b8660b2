"""Runs the experiment files, and sets what they measure beside what was published."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qsd_flower.api.sweep import run_jobs
from qsd_flower.components import convert
from qsd_flower.config.overrides import gather, is_hydra_key
from qsd_flower.config.settings import resolve
from qsd_flower.errors import InputError, QsdError
from qsd_flower.files import write_json
from qsd_flower.store.experiment import Case, Experiment, find_experiments
from qsd_flower.store.folders import make_folder, refuse_to_overwrite
from qsd_flower.store.results import RunResult, load_run, read_stored
from qsd_flower.store.summary import FORMAT_VERSION
from qsd_flower.store.sweep_index import job_folder
from qsd_flower.store.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

FREE_SETTINGS = ("device", "runtime", "repeats", "seed")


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


def reproduce(
    *words: str,
    out: str | Path | None = None,
    on_experiment: Callable[[int, int, str], None] | None = None,
    **settings: Any,
) -> Reproduction:
    """Run the studies named in `words`, "paper" by default. Other words are settings."""
    from qsd_flower.reporting.report import report

    experiments = find_experiments([word for word in words if "=" not in word] or ["paper"])
    values = gather([word for word in words if "=" in word], settings)
    out = values.pop("out", out)
    for key in values:
        if not (is_hydra_key(key) or key.lstrip("+").startswith(FREE_SETTINGS)):
            raise InputError(
                f"{key} would make it another experiment; reproduce takes device, runtime, "
                "repeats, seed and hydra/launcher, and `run -m` takes anything"
            )
    for experiment in experiments.values():
        first = experiment.cases()[0].settings | values
        resolve({key: value for key, value in first.items() if not is_hydra_key(key)})
    folder = make_folder(out)
    index = folder / "reproduction.json"
    if not index.exists():
        refuse_to_overwrite(folder, ["summary.json", "sweep.json", "report.html", "comparison.csv"])
    stored = read_stored(index)["experiments"] if index.exists() else {}
    for done, (name, experiment) in enumerate(experiments.items(), 1):
        cases = experiment.cases()
        jobs = [case.settings | values | {"out": str(folder / name)} for case in cases]
        result = run_jobs(jobs, list({key: None for case in cases for key in case.varied}))
        if result.failures:
            raise QsdError(f"{name}: {len(result.failures)} jobs failed")
        stored[name] = {"definition": msgspec.to_builtins(experiment), "jobs": result.job_ids}
        write_json(index, {"format_version": FORMAT_VERSION, "experiments": stored})
        if on_experiment:
            on_experiment(done, len(experiments), f"{name} done")
    everything = load_reproduction(folder)
    write_table(folder / "comparison.csv", everything.rows)
    report(folder)
    return Reproduction(folder, experiments, everything.runs)


def load_reproduction(folder: Path) -> Reproduction:
    stored = read_stored(folder / "reproduction.json")["experiments"]
    return Reproduction(
        folder,
        {name: convert(entry["definition"], Experiment) for name, entry in stored.items()},
        {
            name: [load_run(job_folder(folder / name, job)) for job in entry["jobs"]]
            for name, entry in stored.items()
        },
    )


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
