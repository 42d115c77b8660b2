"""One run, from checked settings to its folder."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import RunSettings, resolve
from qsd_flower.errors import InputError
from qsd_flower.federation.order import Event
from qsd_flower.federation.runtimes.runtime import Labs
from qsd_flower.files import write_json, write_text
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.store.folders import (
    MEASUREMENT_FILES,
    RESULT_FILES,
    locked,
    make_folder,
    refuse_to_overwrite,
)
from qsd_flower.store.history import History
from qsd_flower.store.results import RunResult, load_run
from qsd_flower.store.summary import summarise
from qsd_flower.store.tables import write_table

OnRound = Callable[[dict[str, Any]], None]
RUN_FILES = (*MEASUREMENT_FILES, "rounds.csv", "per_round.csv", "axes.csv", "convergence.png")
log = logging.getLogger(__name__)


def run(
    *overrides: str,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    on_round: OnRound | None = None,
    **settings: Any,
) -> RunResult:
    """Train, score and store one job, as `qsd-flower run` does.

    Settings are strings such as "noise.p=0.1", or keywords such as `sigma=2, noise={"p": 0.1}`.
    `on_round` receives each row of `per_round.csv` as it is made.
    """
    return run_with(resolve(gather(overrides, settings, config=config), config_dir), on_round)


def run_with(settings: RunSettings, on_round: OnRound | None = None) -> RunResult:
    folder = make_folder(settings.out)
    with locked(folder):
        refuse_to_overwrite(folder, RESULT_FILES)
        unfinished = [path.name for path in folder.glob(".checkpoint-*")]
        if not unfinished:
            refuse_to_overwrite(folder, RUN_FILES)
        elif unfinished != [_checkpoint(settings, folder).name]:
            raise InputError(
                f"{folder} holds an unfinished run with other settings; resume it with "
                f"--config {folder / 'config.yaml'}, or choose another folder"
            )
        execute(settings, folder, on_round, alone=True)
    return load_run(folder)


def execute(
    settings: RunSettings, folder: Path, on_round: OnRound | None = None, *, alone: bool = False
) -> None:
    """Start or resume the job, `alone` or in a sweep, which draws its own plots.

    `summary.json` comes last, and marks the folder as complete.
    """
    job, checkpoint = settings.job, _checkpoint(settings, folder)
    checkpoint.mkdir(exist_ok=True)
    write_text(folder / "config.yaml", settings.to_yaml())
    history = History(job.task.rounds, job.repeats)

    def on_event(event: Event) -> None:
        if event["kind"] == "warning":
            return log.warning(event["text"])
        history.add(event)
        if on_round:
            on_round(history.per_round[-1])

    try:
        result = settings.runtime.execute(job, Labs(objects=settings.devices), on_event, checkpoint)
    except BaseException as error:
        if not any(checkpoint.iterdir()):  # nothing to resume, so leave the folder free
            checkpoint.rmdir()
            (folder / "config.yaml").unlink()
        elif alone:
            error.add_note(f"the same command with out={folder} resumes")
        raise
    history.write(folder, one_angle=job.task.circuit.parameters == 1)
    trained = None if result["angles"] is None else (job.task.circuit, result["angles"])
    Measurement(job.ensemble.labels, result["povm"], trained).save(
        folder,
        repeat=0,
        client=None if job.learner.is_federated else 0,
        success_probability=result["success_probability"],
    )
    if result["axes"] is not None:
        axes = [dict(zip("xyz", axis, strict=True)) for axis in result["axes"].tolist()]
        write_table(folder / "axes.csv", axes)
    summary = summarise(job, history, result)
    if alone:
        from qsd_flower.reporting.plots.convergence import draw_run

        draw_run(folder, summary)
    write_json(folder / "summary.json", summary)
    shutil.rmtree(checkpoint)


def _checkpoint(settings: RunSettings, folder: Path) -> Path:
    return folder / f".checkpoint-{settings.job.digest}"
