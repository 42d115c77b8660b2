"""Many runs in one folder. A job's folder is named for its settings, which makes sweeps resume."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsd_flower.api.launchers import make_launcher, run_stored_job
from qsd_flower.config.overrides import Values, expand, gather, is_hydra_key, swept_keys
from qsd_flower.config.settings import resolve
from qsd_flower.errors import InputError, one_line
from qsd_flower.files import write_text
from qsd_flower.reporting.report import report
from qsd_flower.store.folders import RESULT_FILES, locked, make_folder, refuse_to_overwrite
from qsd_flower.store.results import RunResult, load_run, read_frame
from qsd_flower.store.sweep_index import SweepIndex, job_folder

if TYPE_CHECKING:
    import pandas as pd

OnJob = Callable[[int, int], None]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    """`failures` maps a job's swept settings to its error; `computed` counts the new jobs."""

    out: Path
    job_ids: list[str | None]
    computed: int
    failures: dict[str, str] = field(default_factory=dict)

    @cached_property
    def results(self) -> "pd.DataFrame":
        """`results.csv`: one row per finished job in the folder."""
        return read_frame(self.out / "results.csv", dtype={"job": str})

    @property
    def runs(self) -> list[RunResult]:
        return [load_run(job_folder(self.out, job)) for job in self.job_ids if job]


def sweep(
    *overrides: str,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    on_job: OnJob | None = None,
    **settings: Any,
) -> SweepResult:
    """Run every combination, as `qsd-flower run -m` does, and write the table and the report.

    A keyword whose value is a list is swept. `on_job` receives (jobs done, jobs to do).
    """
    values = gather(overrides, settings, config=config, sweep_lists=True)
    result = run_jobs(expand(values), swept_keys(values), config_dir, on_job)
    if any(result.job_ids):
        report(result.out)
    return result


def run_jobs(
    jobs: Sequence[Values],
    keys: Sequence[str],
    config_dir: str | Path | None = None,
    on_job: OnJob | None = None,
) -> SweepResult:
    """Run those of `jobs` that have no result yet. They differ in `keys`."""
    hydra = {key: value for key, value in jobs[0].items() if is_hydra_key(key)}
    launcher = make_launcher(hydra)
    if "out" in keys:
        raise InputError("out: a sweep has one folder")
    names = [" ".join(f"{key}={job[key]}" for key in keys if key in job) for job in jobs]
    ids: list[str | None] = [None] * len(jobs)
    failures: dict[str, str] = {}
    folder = None
    for place, job in enumerate(jobs):
        try:
            settings = resolve({key: job[key] for key in job if key not in hydra}, config_dir)
            if settings.devices:
                raise InputError("a sweep cannot tell device objects apart; name the device")
        except InputError as error:
            failures[names[place]] = one_line(error)
            continue
        folder = folder or _claim(settings.out)
        ids[place] = settings.job_id
        own = job_folder(folder, settings.job_id)
        if not (own / "summary.json").exists():
            own.mkdir(parents=True, exist_ok=True)
            write_text(own / "config.yaml", settings.to_yaml())
    if folder is None:
        raise InputError(next(iter(failures.values())))

    with locked(folder):
        index = SweepIndex.read(folder)
        index.add(ids, jobs, keys)
        missing = [job for job in dict.fromkeys(ids) if job and not index.is_done(job)]
        folders = [job_folder(folder, job).resolve() for job in missing]
        errors = launcher(folders) if launcher else map(run_stored_job, folders)
        for done, (job_id, failure) in enumerate(zip(missing, errors, strict=True), 1):
            if failure:
                failures[names[ids.index(job_id)]] = failure
                ids = [None if other == job_id else other for other in ids]
            if on_job:
                on_job(done, len(missing))
        index.write_results()
    for name, failure in failures.items():
        log.warning("job %s failed: %s", name, failure)
    return SweepResult(folder, ids, sum(job in ids for job in missing), failures)


def _claim(out: Path | None) -> Path:
    folder = make_folder(out)
    if not (folder / "sweep.json").exists():
        refuse_to_overwrite(folder, [*RESULT_FILES, "report.html", "config.yaml"])
    return folder
