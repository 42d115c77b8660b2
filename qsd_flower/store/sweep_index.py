"""`sweep.json`, the list of every job in a sweep's folder, and `results.csv`, made from it."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.files import read_document, write_json
from qsd_flower.store.history import METRICS
from qsd_flower.store.identity import (
    Config,
    Identities,
    code_origins,
    file_origins,
    is_version_1,
    revised_rules,
)
from qsd_flower.store.results import read_stored, with_value, write_sweep_table
from qsd_flower.store.summary import FORMAT_VERSION
from qsd_flower.store.sweep_columns import Cells, cell, differing, given_cells, look_up

Row = dict[str, Any]
Origins = dict[str, str]  # a digest of the content of each file or class that went into a job
log = logging.getLogger(__name__)


def job_folder(sweep: Path, job: str) -> Path:
    return sweep / "jobs" / job


@dataclass(frozen=True)
class AskedJob:
    """The `values` that the user gave, and the `config` to which they resolved."""

    values: Mapping[str, Any]
    config: Config
    origins: Origins


@dataclass
class SweepIndex:
    """`jobs` holds each job's given settings. `keys` are those that were swept, or that differ."""

    folder: Path
    keys: list[str]
    jobs: dict[str, Cells]
    origins: dict[str, Origins] = field(default_factory=dict)
    baseline: Any = None  # the first method of the latest sweep over methods
    _configs: dict[str, Config] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "SweepIndex":
        if not (folder / "sweep.json").exists():
            return cls(folder, [], {})
        stored = read_stored(folder / "sweep.json")
        origins, baseline = stored.get("origins", {}), stored.get("baseline")
        return cls(folder, stored["keys"], stored["jobs"], origins, baseline)

    def add(self, asked: Sequence[AskedJob], keys: Sequence[str]) -> list[str]:
        """The name of each job's folder: the one that holds the same job already, or a new one."""
        identities = Identities(job.config for job in asked)
        folders = {path.name for path in self.folder.glob("jobs/*")}
        stored: dict[str, str] = {}
        revised = {rule for job in asked for rule in revised_rules(job.config)}
        for name in sorted(folders, key=lambda name: (self.is_done(name), name in self.jobs, name)):
            with suppress(InputError, LookupError, TypeError, AttributeError):  # not a job's folder
                config = self.config(name)
                if (
                    is_version_1(config)
                    and self.is_done(name)
                    and (rules := revised & revised_rules(config))
                ):
                    if self.jobs.pop(name, None) is not None:
                        log.warning(
                            "jobs/%s leaves the table: %s changed; its files stay", name, min(rules)
                        )
                    continue
                stored[identities.of(config)] = name
        kept = set(stored.values())
        for name in [name for name in self.jobs if name not in kept]:
            if self.is_done(name):
                log.warning("jobs/%s leaves the table: its config.yaml is damaged or a copy", name)
            del self.jobs[name]
        names = []
        for job in asked:
            identity = identities.of(job.config)
            name = stored.get(identity) or self._free_name(identity)
            self._configs[name], self.origins[name] = job.config, job.origins
            self.jobs[name] = self.jobs.get(name, {}) | given_cells(job.values, job.config)
            names.append(name)
        self._drop_outdated(set(names))
        swept = [key.lstrip("+") for key in keys if key.lstrip("+") in self._given_keys()]
        jobs = [
            (given, self.config(name), identities.normalised(self.config(name)))
            for name, given in self.jobs.items()
        ]
        self.keys = differing(jobs, [*self.keys, *swept])
        if "method" in swept:
            self.baseline = self.value(names[0], "method")
        return names

    def write(self) -> None:
        origins = {job: self.origins[job] for job in self.jobs if self.origins.get(job)}
        document: Row = {"keys": self.keys, "jobs": self.jobs, "origins": origins}
        if self.baseline:
            document["baseline"] = self.baseline
        write_json(self.folder / "sweep.json", {"format_version": FORMAT_VERSION, **document})

    def _given_keys(self) -> set[str]:
        return {key for given in self.jobs.values() for key in given}

    def _free_name(self, identity: str) -> str:
        """A folder that holds results of another job, or of an unknown one, is left alone."""
        names = (identity if attempt == 1 else f"{identity}-{attempt}" for attempt in count(1))
        return next(name for name in names if not any(job_folder(self.folder, name).glob("[!.]*")))

    def _drop_outdated(self, current: set[str]) -> None:
        """Jobs leave once a file or class that went into them has other content."""
        now = {pair for job in current for pair in self._origins(job).items()}
        in_use = {origin for origin, _ in now}
        for job in [job for job in self.jobs if job not in current]:
            pairs = self._origins(job).items()
            if changed := [pair[0] for pair in pairs if pair[0] in in_use and pair not in now]:
                log.warning("jobs/%s leaves the table: %s changed; its files stay", job, changed[0])
                del self.jobs[job]

    def _origins(self, job: str) -> Origins:
        config, given = self.config(job), self.jobs[job]
        if job not in self.origins:  # version 1 kept only the paths
            files = {
                part: {key: given.get(f"{part}.{key}") for key in ("file", "priors")}
                for part in ("problem", "ansatz")
            }
            self.origins[job] = file_origins(files, config)
        return self.origins[job] | code_origins(config)

    def config(self, job: str) -> Config:
        if job not in self._configs:
            self._configs[job] = read_document(job_folder(self.folder, job) / "config.yaml")
        return self._configs[job]

    def value(self, job: str, key: str) -> Any:
        """As it was given; or, for a key that this job left alone, the default that it got."""
        given = self.jobs[job]
        return given[key] if key in given else cell(look_up(self.config(job), key))

    def is_done(self, job: str) -> bool:
        return (job_folder(self.folder, job) / "summary.json").exists()

    def rows(self) -> list[Row]:
        done = [job for job in self.jobs if self.is_done(job)]
        figures = summary_rows([job_folder(self.folder, job) for job in done])
        return [
            {key: self.value(job, key) for key in self.keys} | own | {"job": job}
            for job, own in zip(done, figures, strict=True)
        ]

    def write_results(self) -> None:
        write_sweep_table(self.folder / "results.csv", self.rows())


def summary_rows(folders: Sequence[Path]) -> list[Row]:
    """A flat row for each run. If one has an objective of its own, all have its columns."""
    summaries = [read_stored(folder / "summary.json") for folder in folders]
    if not any("objective" in summary for summary in summaries):
        return list(map(_columns, summaries))
    return [_columns(summary) | _value_columns(with_value(summary)) for summary in summaries]


def summary_columns(folder: Path) -> Row:
    return summary_rows([folder])[0]


def _value_columns(summary: dict[str, Any]) -> Row:
    (low, high), limit = summary["value_ci95"] or (None, None), summary.get("limit", {})
    return {
        "value_title": summary["value_title"],
        "value_mean": summary["value"],
        **{key: summary[key] for key in ("value_std", "value_median")},
        "value_ci95_low": low,
        "value_ci95_high": high,
        "optimal_value": summary["optimal_value"],
        "inconclusive_probability": summary.get("inconclusive_probability"),
        **{f"limit_{key}": limit.get(key) for key in ("most", "value", "share_within")},
    }


def _columns(summary: dict[str, Any]) -> Row:
    row: Row = {}
    for metric in METRICS:
        row |= _statistics(metric, summary[metric])
    optimum, success = summary["optimal_success"], row["success_probability_mean"]
    row["optimal_success"] = optimum
    row["excess_error"] = None if optimum is None or success is None else optimum - success
    for states in ("own", "pooled"):
        if statistics := summary.get(f"{states}_success"):
            row |= _statistics(f"{states}_success", statistics)
            row[f"{states}_optimum"] = summary.get(f"{states}_optimum")
    costs = ("shot_noise_bound", "shots", "messages", "bytes_sent")
    return row | {key: summary[key] for key in costs if key in summary}


def _statistics(metric: str, statistics: dict[str, Any] | None) -> Row:
    known = statistics or {}
    low, high = known.get("ci95") or (None, None)
    row = {f"{metric}_{name}": known.get(name) for name in ("mean", "std", "median")}
    return row | {f"{metric}_ci95_low": low, f"{metric}_ci95_high": high}
