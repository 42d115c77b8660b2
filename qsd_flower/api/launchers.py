"""Runs a sweep's stored jobs here, or through one of Hydra's launchers."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import OmegaConf

from qsd_flower.api.run import execute
from qsd_flower.config.composition import config_loader
from qsd_flower.config.overrides import Values
from qsd_flower.config.settings import from_config
from qsd_flower.deploy.simulation import private_ray
from qsd_flower.errors import InputError, one_line
from qsd_flower.files import read_document
from qsd_flower.store.folders import locked

Launch = Callable[[Sequence[Path]], list[str | None]]
QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]


def run_stored_job(folder: Path) -> str | None:
    """Run the job whose `config.yaml` is in `folder`. Returns its error, if it has one."""
    try:
        with locked(folder, wait=True):  # a Ray worker may outlast its sweep
            if not (folder / "summary.json").exists():
                execute(from_config(read_document(folder / "config.yaml")), folder)
    except Exception as error:
        return one_line(error)
    return None


def make_launcher(hydra: Values) -> Launch | None:
    """The launcher that `hydra/launcher=…` and `hydra.launcher.…` describe, if any."""
    for key in hydra:
        if not key.lstrip("+").startswith(("hydra/launcher", "hydra.launcher.")):
            raise InputError(f"{key}: of Hydra's own settings only the launcher's apply; see out=")
    if not hydra:
        return None
    loader = config_loader()
    installed = loader.get_group_options("hydra/launcher")
    if hydra.get("hydra/launcher") == "ray" and "ray" not in installed:
        raise InputError("hydra/launcher=ray needs the extra: pip install 'qsd-flower[ray]'")
    overrides = [*QUIET, *(f"{key}={value}" for key, value in hydra.items())]
    try:
        checked = loader.load_configuration(None, overrides, RunMode.MULTIRUN)
    except HydraException as error:
        lines = [str(one).partition("\n")[0] for one in (error, error.__cause__) if one]
        raise InputError(": ".join(lines)) from None
    if OmegaConf.select(checked, "hydra.launcher.n_jobs") == 0:
        raise InputError("hydra.launcher.n_jobs: expected 1 or more, or -1 for every core, got 0")

    def launch(folders: Sequence[Path]) -> list[str | None]:
        if not folders:
            return []
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            config = loader.load_configuration(
                None, [*overrides, f"hydra.sweep.dir='{scratch}'"], RunMode.MULTIRUN
            )
            if ray_settings := OmegaConf.select(config, "hydra.launcher.ray.init"):
                _prepare_ray(ray_settings, stack)
            no_callbacks: Any = Callback()
            launcher: Any = Plugins.instance().instantiate_launcher(
                HydraContext(loader, no_callbacks), _task, config
            )
            if hydra.get("hydra/launcher") == "joblib":
                # joblib reuses a pool whose arguments are the same, and initialises only new ones.
                launcher.joblib |= {"initializer": _end_with, "initargs": (os.getpid(), scratch)}
            # A Hydra job costs as much as a small run, so on one machine each takes several.
            count = len(folders) if ray_settings else min(len(folders), 4 * (os.cpu_count() or 1))
            shares = [b"\0".join(map(bytes, folders[first::count])) for first in range(count)]
            try:
                jobs = launcher.launch([[f"+folders='{share.hex()}'"] for share in shares], 0)
                return [jobs[n % count].return_value[n // count] for n in range(len(folders))]
            except Exception as error:  # a worker died; what the others stored stands
                done = [(folder / "summary.json").exists() for folder in folders]
                return [None if is_done else one_line(error) for is_done in done]

    return launch


def _task(config: Any) -> list[str | None]:
    """The paths come as hexadecimal, which Hydra's grammar cannot misread."""
    paths = bytes.fromhex(config.folders).split(b"\0")
    return [run_stored_job(Path(os.fsdecode(path))) for path in paths]


def _end_with(sweep: int, _unique: str) -> None:
    """End this worker once the process `sweep` is gone, however it ends."""

    def watch() -> None:
        while os.getppid() == sweep:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _prepare_ray(settings: Any, stack: ExitStack) -> None:
    """A Ray that is started for this sweep is private, and ends with it."""
    OmegaConf.set_struct(settings, False)
    if not settings.get("address"):
        stack.enter_context(private_ray())
        settings["include_dashboard"] = False
    import ray

    if not ray.is_initialized():
        stack.callback(ray.shutdown)
