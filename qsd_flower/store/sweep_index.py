"""`sweep.json`, the list of every job in a sweep's folder, and `results.csv`, made from it."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qsd_flower.config.overrides import Values, is_hydra_key
from qsd_flower.files import read_document, write_json
from qsd_flower.store.history import METRICS
from qsd_flower.store.results import read_stored, write_sweep_table
from qsd_flower.store.summary import FORMAT_VERSION

Row = dict[str, Any]
log = logging.getLogger(__name__)


def job_folder(sweep: Path, job: str) -> Path:
    return sweep / "jobs" / job


@dataclass
class SweepIndex:
    """`jobs` holds each job's given settings. `keys` are those that were swept, or that differ."""

    folder: Path
    keys: list[str]
    jobs: dict[str, Values]

    @classmethod
    def read(cls, folder: Path) -> "SweepIndex":
        if not (folder / "sweep.json").exists():
            return cls(folder, [], {})
        stored = read_stored(folder / "sweep.json")
        return cls(folder, stored["keys"], stored["jobs"])

    def add(self, ids: Sequence[str | None], jobs: Sequence[Values], keys: Sequence[str]) -> None:
        for job_id, job in zip(ids, jobs, strict=True):
            if job_id:
                given = {key.lstrip("+"): _cell(value) for key, value in job.items()}
                self.jobs[job_id] = self.jobs.get(job_id, {}) | {
                    key: value for key, value in given.items() if not _is_incidental(key)
                }
        everything = {key: None for job in self.jobs.values() for key in job}
        differing = [
            key for key in everything if len({self.value(job, key) for job in self.jobs}) > 1
        ]
        swept = [key.lstrip("+") for key in keys if not _is_incidental(key)]
        self.keys = list(dict.fromkeys([*self.keys, *swept, *differing]))
        self._drop_outdated(set(filter(None, ids)))
        document = {"format_version": FORMAT_VERSION, "keys": self.keys, "jobs": self.jobs}
        write_json(self.folder / "sweep.json", document)

    def _drop_outdated(self, current: set[str]) -> None:
        """The same settings name another job once a file that they refer to has changed."""
        places = {job: tuple(self.value(job, key) for key in self.keys) for job in self.jobs}
        taken = {places[job] for job in current}
        for job in [job for job in self.jobs if job not in current and places[job] in taken]:
            log.warning("jobs/%s is outdated and leaves the table; its files stay", job)
            del self.jobs[job]

    def value(self, job: str, key: str) -> Any:
        """As it was given; or, for a key that this job left alone, the default that it got."""
        if key in self.jobs[job]:
            return self.jobs[job][key]
        value = read_document(job_folder(self.folder, job) / "config.yaml")
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return _cell(value)

    def is_done(self, job: str) -> bool:
        return (job_folder(self.folder, job) / "summary.json").exists()

    def rows(self) -> list[Row]:
        return [
            {key: self.value(job, key) for key in self.keys}
            | summary_columns(job_folder(self.folder, job))
            | {"job": job}
            for job in self.jobs
            if self.is_done(job)
        ]

    def write_results(self) -> None:
        write_sweep_table(self.folder / "results.csv", self.rows())


def summary_columns(folder: Path) -> Row:
    """A run's summary as one flat row."""
    summary = read_stored(folder / "summary.json")
    row: Row = {}
    for metric in METRICS:
        statistics = summary[metric] or {}
        row |= {f"{metric}_{name}": statistics.get(name) for name in ("mean", "std", "median")}
        row[f"{metric}_ci95_low"], row[f"{metric}_ci95_high"] = statistics.get("ci95") or (
            None,
            None,
        )
    row["optimal_success"] = summary["optimal_success"]
    row["excess_error"] = summary["optimal_success"] - row["success_probability_mean"]
    return row | {key: summary[key] for key in ("shot_noise_bound", "shots")}


def _is_incidental(key: str) -> bool:
    return key == "out" or is_hydra_key(key) or key.lstrip("+").startswith("runtime.")


def _cell(value: Any) -> Any:
    if isinstance(value, dict) and "name" in value:
        return value["name"]
    if isinstance(value, list | dict):
        return json.dumps(value, default=lambda _: "…")
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | float | None) else "custom"
