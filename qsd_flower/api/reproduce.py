"""Runs the experiment files, and sets what they measure beside what was published."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qsd_flower.api.sweep import run_jobs
from qsd_flower.config.overrides import gather, is_hydra_key
from qsd_flower.config.settings import resolve
from qsd_flower.errors import InputError, QsdError
from qsd_flower.reporting.report import report
from qsd_flower.store.experiment import find_experiments
from qsd_flower.store.folders import locked, make_folder
from qsd_flower.store.reproduction import (
    Reproduction,
    add_experiment,
    claim_reproduction,
    load_reproduction,
)

FREE_SETTINGS = ("device", "runtime", "repeats", "seed")


def reproduce(
    *words: str,
    out: str | Path | None = None,
    on_experiment: Callable[[int, int, str], None] | None = None,
    **settings: Any,
) -> Reproduction:
    """Run the studies named in `words`, "paper" by default. Other words are settings."""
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
    with locked(folder):
        claim_reproduction(folder)
        for done, (name, experiment) in enumerate(experiments.items(), 1):
            cases = experiment.cases()
            jobs = [case.settings | values | {"out": folder / name} for case in cases]
            result = run_jobs(jobs, list({key: None for case in cases for key in case.varied}))
            if result.failures:
                raise QsdError(f"{name}: {len(result.failures)} jobs failed")
            add_experiment(folder, name, experiment, result.job_ids)
            if on_experiment:
                on_experiment(done, len(experiments), f"{name} done")
        everything = load_reproduction(folder)
        everything.write_comparison()
        report(folder)
    return Reproduction(folder, experiments, everything.runs)
