"""One run, from checked settings to its folder."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from qsd_flower.api.training import WRITING, OnRound, train_and_store
from qsd_flower.config.keywords import DEFAULT, Fields, collects_settings
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import RunSettings, resolve
from qsd_flower.errors import InputError
from qsd_flower.federation.order import RUN_NAME
from qsd_flower.files import read_document, write_json, write_text
from qsd_flower.reporting.notebook import RunResult, load_run
from qsd_flower.reporting.painter import draw
from qsd_flower.store.folders import (
    MEASUREMENT_FILES,
    RESULT_FILES,
    locked,
    make_folder,
    refuse_to_overwrite,
)
from qsd_flower.store.identity import Identities, seal
from qsd_flower.store.lab_folders import LABS
from qsd_flower.store.receipts import inputs_digest, is_stored, write_receipt

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.providers import BackendV2
    from qiskit_ibm_runtime import Batch, Session

    from qsd_flower.devices.device import Device
    from qsd_flower.learning.methods.method import Method
    from qsd_flower.quantum.ansatz import Ansatz
    from qsd_flower.quantum.objectives.objective import Objective
    from qsd_flower.quantum.problems import Problem
    from qsd_flower.simulation.dataset import Dataset

RUN_FILES = (*MEASUREMENT_FILES, "rounds.csv", "per_round.csv", "axes.csv", "convergence.png")
log = logging.getLogger(__name__)


@collects_settings
def run(
    *overrides: str,
    method: "str | Fields | Method" = DEFAULT,
    problem: "str | Path | Fields | Sequence[Any] | Problem" = DEFAULT,
    objective: "str | Fields | Objective" = DEFAULT,
    ansatz: "str | Path | Fields | QuantumCircuit | Ansatz" = DEFAULT,
    device: "str | Fields | Device | BackendV2 | Batch | Session | Sequence[Any]" = DEFAULT,
    runtime: str | Fields = DEFAULT,
    noise: Fields = DEFAULT,
    clients: int = DEFAULT,
    samples: int | Sequence[int] = DEFAULT,
    sync_every: int = DEFAULT,
    dataset: "str | Fields | Dataset" = DEFAULT,
    sigma: float | Sequence[float] = DEFAULT,
    dirichlet: float | None = DEFAULT,
    class_ratio: float | Sequence[float] | None = DEFAULT,
    prior: Literal["declared", "observed"] = DEFAULT,
    participation: float = DEFAULT,
    dropout: float = DEFAULT,
    faults: Fields = DEFAULT,
    privacy: Fields = DEFAULT,
    score_on: Literal["noisy", "noiseless", "own"] | None = DEFAULT,
    fit_ansatz: bool | None = DEFAULT,
    test_shots: int | None = DEFAULT,
    problem_declared: bool | None = DEFAULT,
    repeats: int = DEFAULT,
    seed: int = DEFAULT,
    max_shots: int | None = DEFAULT,
    out: str | Path | None = DEFAULT,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    on_round: OnRound | None = None,
    **settings: Any,
) -> RunResult:
    """Train, score and store one job, as `qsd-flower run` does.

    Settings are strings such as "noise.p=0.1", or keywords such as `sigma=2, noise={"p": 0.1}`
    and `**{"method.lr": 0.3}`. `on_round` receives each row of `per_round.csv` as it is made.
    """
    values = gather(overrides, settings["given"], config=config)
    return run_with(resolve(values, config_dir), on_round)


def run_with(settings: RunSettings, on_round: OnRound | None = None) -> RunResult:
    folder = make_folder(settings.out)
    config = settings.config  # which says nothing of a device object's state
    inputs = None if settings.devices else inputs_digest(Identities([config]).of(config))
    with locked(folder):
        if is_stored(folder, inputs):
            return load_run(folder)
        refuse_to_overwrite(folder, RESULT_FILES)
        names = (*RUN_FILES, LABS) if settings.job.protocol.learner.is_personal else RUN_FILES
        if checkpoints := list(folder.glob(".checkpoint-*")):
            _check_resumable(settings, folder, checkpoints)
            if not (checkpoints[0] / WRITING).exists():
                refuse_to_overwrite(folder, sorted({*names} - {"config.yaml"}))
        else:
            refuse_to_overwrite(folder, names)
        execute(settings, folder, on_round, alone=True)
        write_receipt(folder, inputs)
    return load_run(folder)


def execute(
    settings: RunSettings, folder: Path, on_round: OnRound | None = None, *, alone: bool = False
) -> None:
    """Start or resume the job, `alone` or in a sweep, which writes its config and draws its plots.

    A checkpoint in `folder` must be this job's. `summary.json` comes last, and marks the folder
    as complete.
    """
    checkpoint = _checkpoint(settings.config, folder)
    for earlier in folder.glob(".checkpoint-*"):
        earlier.rename(checkpoint)
    if settings.bill and not checkpoint.exists():
        log.warning("planned: %s", settings.bill)
    checkpoint.mkdir(exist_ok=True)
    if alone:
        write_text(folder / "config.yaml", settings.to_yaml())
    try:
        summary = train_and_store(
            settings, folder, checkpoint, _budgeted(settings, on_round), alone=alone
        )
    except BaseException as error:
        if {path.name for path in checkpoint.iterdir()} <= {RUN_NAME}:  # so leave the folder free
            shutil.rmtree(checkpoint)
            if alone:
                (folder / "config.yaml").unlink()
        elif alone:
            error.add_note(f"the same command with out={folder} resumes")
        raise
    if alone:
        draw("convergence.draw_run", folder, summary)
        if "objective" in summary:
            draw("tradeoff.draw_tradeoff", folder)
    write_json(folder / "summary.json", summary)
    shutil.rmtree(checkpoint)


def _budgeted(settings: RunSettings, on_round: OnRound | None) -> OnRound:
    """Stops a method that takes more shots than it said it would."""

    def watch(row: dict[str, Any]) -> None:
        spent = round(row["shots"] * settings.job.repeats)
        if settings.max_shots and spent > settings.max_shots:
            raise InputError(f"round {row['round']} ended at {spent:,} shots, above max_shots")
        if on_round:
            on_round(row)

    return watch


def _checkpoint(config: dict[str, Any], folder: Path) -> Path:
    return folder / f".checkpoint-{seal(config)}"


def _check_resumable(settings: RunSettings, folder: Path, checkpoints: list[Path]) -> None:
    if checkpoints == [_checkpoint(settings.config, folder)]:
        return
    path = folder / "config.yaml"
    stored, asked = read_document(path), settings.config
    if not isinstance(stored, dict) or checkpoints != [_checkpoint(stored, folder)]:
        raise InputError(f"{path} was edited after its run began; choose another folder")
    identities = Identities([asked])
    if identities.resumes(stored, asked):
        return
    if identities.resumes(stored | {"user_code": {}}, asked):
        raise InputError(
            f"{folder} holds an unfinished run of your class's earlier code; choose another folder"
        )
    raise InputError(
        f"{folder} holds an unfinished run with other settings; resume it with "
        f"--config {path}, or choose another folder"
    )
