"""Many runs in one folder. A job is known by its resolved settings, which makes sweeps resume."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from qsd_flower.api.launchers import make_launcher
from qsd_flower.api.run import execute
from qsd_flower.config.composition import Composer
from qsd_flower.config.grid import jobs_of, sweep_settings, swept_keys
from qsd_flower.config.keywords import DEFAULT, Fields, collects_settings
from qsd_flower.config.objects import check_importable
from qsd_flower.config.overrides import Values, bare, gather, is_hydra_key
from qsd_flower.config.private_defaults import with_private_method
from qsd_flower.config.settings import RunSettings, resolve
from qsd_flower.errors import InputError, one_line
from qsd_flower.files import write_text
from qsd_flower.reporting.notebook import RunResult, load_run, sweep_html
from qsd_flower.reporting.report import report
from qsd_flower.store.comparison import compare
from qsd_flower.store.folders import RESULT_FILES, locked, make_folder, refuse_to_overwrite
from qsd_flower.store.results import read_frame
from qsd_flower.store.sweep_columns import cell
from qsd_flower.store.sweep_index import AskedJob, SweepIndex, job_folder

if TYPE_CHECKING:
    import pandas as pd
    from qiskit import QuantumCircuit

    from qsd_flower.learning.methods.method import Method
    from qsd_flower.quantum.ansatz import Ansatz
    from qsd_flower.quantum.objectives.objective import Objective
    from qsd_flower.quantum.problems import Problem
    from qsd_flower.simulation.dataset import Dataset

T = TypeVar("T")
Axis: TypeAlias = T | Sequence[T]  # one value, or those to sweep over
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

    @cached_property
    def comparison(self) -> "pd.DataFrame":
        """`comparison.csv`: each method's paired differences from the first; empty for one."""
        import pandas as pd

        index = SweepIndex.read(self.out)
        return pd.DataFrame([one.to_row(index.keys) for one in compare(index, index.rows())])

    def _repr_html_(self) -> str:
        return sweep_html(self)

    @property
    def runs(self) -> list[RunResult]:
        return [load_run(job_folder(self.out, job)) for job in self.job_ids if job]


@collects_settings
def sweep(
    *overrides: str,
    method: "Axis[str | Fields | Method]" = DEFAULT,
    problem: "Axis[str | Path | Problem] | Fields | Sequence[Any]" = DEFAULT,
    objective: "Axis[str | Fields | Objective]" = DEFAULT,
    ansatz: "Axis[str | Path | Fields | QuantumCircuit | Ansatz]" = DEFAULT,
    device: Axis[str | Fields] = DEFAULT,
    runtime: Axis[str | Fields] = DEFAULT,
    noise: Axis[Fields] = DEFAULT,
    clients: Axis[int] = DEFAULT,
    samples: int | Sequence[int | Sequence[int]] = DEFAULT,
    sync_every: Axis[int] = DEFAULT,
    dataset: "Axis[str | Fields | Dataset]" = DEFAULT,
    sigma: Axis[float] | Sequence[Sequence[float]] = DEFAULT,
    dirichlet: Axis[float | None] = DEFAULT,
    class_ratio: Axis[float | None] | Sequence[Sequence[float]] = DEFAULT,
    prior: Axis[str] = DEFAULT,
    participation: Axis[float] = DEFAULT,
    dropout: Axis[float] = DEFAULT,
    faults: Axis[Fields] = DEFAULT,
    privacy: Axis[Fields] = DEFAULT,
    score_on: Axis[str | None] = DEFAULT,
    fit_ansatz: Axis[bool | None] = DEFAULT,
    test_shots: int | Sequence[int] | None = DEFAULT,
    problem_declared: bool | None = DEFAULT,
    repeats: Axis[int] = DEFAULT,
    seed: Axis[int] = DEFAULT,
    max_shots: int | None = DEFAULT,
    out: str | Path | None = DEFAULT,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    on_job: OnJob | None = None,
    **settings: Any,
) -> SweepResult:
    """Run every combination, as `qsd-flower run -m` does, and write the table and the report.

    A keyword whose value is a list is swept. `on_job` receives (jobs done, jobs to do).
    """
    values = gather(overrides, settings["given"], config=config, sweep_lists=True)
    return sweep_with(values, Composer.of(config_dir), on_job)


def sweep_with(values: Values, composer: Composer, on_job: OnJob | None = None) -> SweepResult:
    values = sweep_settings(values, composer)
    jobs, keys = with_private_method(jobs_of(values, composer), composer), swept_keys(values)
    if "method" in keys:
        jobs = _scored_alike(jobs, composer)
    result = run_jobs(jobs, keys, composer, on_job)
    if any(result.job_ids):
        report(result.out)
    return result


def _scored_alike(jobs: list[Values], composer: Composer) -> list[Values]:
    """If one method is scored on the labs' own states by default, all are, to be compared."""
    if any("score_on" in map(bare, job) for job in jobs):
        return jobs
    for job in {repr(job.get("method")): job for job in jobs}.values():
        with suppress(InputError):  # which the job reports for itself
            if _resolve_job(job, composer, elsewhere=False).config["score_on"] == "own":
                return [one | {"score_on": "own"} for one in jobs]
    return jobs


def run_jobs(
    jobs: Sequence[Values],
    keys: Sequence[str],
    config_dir: str | Path | Composer | None = None,
    on_job: OnJob | None = None,
) -> SweepResult:
    """Run those of `jobs` that have no result yet. They differ in `keys`."""
    launcher = make_launcher({key: value for key, value in jobs[0].items() if is_hydra_key(key)})
    if "out" in keys:
        raise InputError("out: a sweep has one folder")
    composer = Composer.of(config_dir)
    names = [" ".join(f"{key}={cell(job[key])}" for key in keys if key in job) for job in jobs]
    resolved: dict[int, RunSettings] = {}
    failures: dict[str, str] = {}
    for place, job in enumerate(jobs):
        try:
            resolved[place] = _resolve_job(job, composer, elsewhere=launcher is not None)
        except InputError as error:
            failures[names[place]] = one_line(error)
    if not resolved:
        raise InputError(next(iter(failures.values())))

    folder = _claim(resolved[min(resolved)].out)
    with locked(folder):
        index = SweepIndex.read(folder)
        asked = [AskedJob(jobs[place], one.config, one.origins) for place, one in resolved.items()]
        id_at = dict(zip(resolved, index.add(asked, keys), strict=True))
        index.write()
        ids = [id_at.get(place) for place in range(len(jobs))]
        pending = {job: resolved.pop(place) for place, job in id_at.items()}
        missing = [job for job in pending if not index.is_done(job)]
        folders = [job_folder(folder, job).resolve() for job in missing]
        for job_id, own in zip(missing, folders, strict=True):
            own.mkdir(parents=True, exist_ok=True)
            write_text(own / "config.yaml", pending[job_id].to_yaml())
        here = map(_run_here, map(pending.pop, missing), folders)
        errors = launcher(folders) if launcher else here
        for done, (job_id, failure) in enumerate(zip(missing, errors, strict=True), 1):
            if failure:
                failures[names[ids.index(job_id)]] = failure
                ids = [None if other == job_id else other for other in ids]
            if on_job:
                on_job(done, len(missing))
        index.write_results()
    for name, failure in failures.items():
        log.warning("job %s failed: %s", name, failure)
    return SweepResult(folder, ids, len({*missing} & {*ids}), failures)


def _resolve_job(job: Values, composer: Composer, *, elsewhere: bool) -> RunSettings:
    settings = resolve({key: job[key] for key in job if not is_hydra_key(key)}, composer)
    if settings.devices:
        raise InputError("a sweep cannot tell device objects apart; name the device")
    if elsewhere:
        check_importable(settings.config, "a launcher")
    return settings


def _run_here(settings: RunSettings, folder: Path) -> str | None:
    """Returns the job's error, if it has one."""
    try:
        with locked(folder, wait=True):  # a killed sweep's worker may still be at it
            if not (folder / "summary.json").exists():
                execute(settings, folder)
    except Exception as error:
        return one_line(error)
    return None


def _claim(out: Path | None) -> Path:
    folder = make_folder(out)
    if not (folder / "sweep.json").exists():
        refuse_to_overwrite(folder, [*RESULT_FILES, "config.yaml"])
    return folder
