"""One run, from checked settings to its folder."""

import shutil
from pathlib import Path
from typing import Any

from qsd_flower.api.training import OnRound, train_and_store
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import RunSettings, resolve
from qsd_flower.errors import InputError
from qsd_flower.files import write_json, write_text
from qsd_flower.store.folders import (
    MEASUREMENT_FILES,
    RESULT_FILES,
    locked,
    make_folder,
    refuse_to_overwrite,
)
from qsd_flower.store.results import RunResult, load_run

RUN_FILES = (*MEASUREMENT_FILES, "rounds.csv", "per_round.csv", "axes.csv", "convergence.png")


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
    checkpoint = _checkpoint(settings, folder)
    checkpoint.mkdir(exist_ok=True)
    write_text(folder / "config.yaml", settings.to_yaml())
    try:
        summary = train_and_store(settings, folder, checkpoint, on_round)
    except BaseException as error:
        if not any(checkpoint.iterdir()):  # nothing to resume, so leave the folder free
            checkpoint.rmdir()
            (folder / "config.yaml").unlink()
        elif alone:
            error.add_note(f"the same command with out={folder} resumes")
        raise
    if alone:
        from qsd_flower.reporting.plots.convergence import draw_run

        draw_run(folder, summary)
    write_json(folder / "summary.json", summary)
    shutil.rmtree(checkpoint)


def _checkpoint(settings: RunSettings, folder: Path) -> Path:
    return folder / f".checkpoint-{settings.job.digest}"
