"""A lab's own settings, which take precedence over what the server asks for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qsd_flower.components import CONF, Count, choose, convert, for_client
from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job
from qsd_flower.files import read_document
from qsd_flower.quantum.ensemble_input import read_ensemble
from qsd_flower.quantum.problems import ListedStates

DATA_KEYS = ("samples", "sigma", "class_ratio", "seed", "noise", "problem")
OTHER_KEYS = ("partition-id", "num-partitions", "counts", "device")


class NodeConfig:
    """Flower's flat node config, such as {"partition-id": 2, "noise.p": 0.1}."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        groups = {key.partition(".")[0] for key in values}
        for key in groups - {*DATA_KEYS, *OTHER_KEYS}:
            raise InputError(f"node config: unknown key {key!r}")
        self.client: int = convert(values.get("partition-id"), int, "node config partition-id")
        self.has_own_data = not groups.isdisjoint(DATA_KEYS)

    def counts_file(self) -> str:
        if "counts" not in self.values:
            raise InputError('node config: name this lab\'s file, as in counts = "counts.csv"')
        return str(self.values["counts"])

    def applied_to(self, job: Job) -> Job:
        if not 0 <= self.client < job.clients:
            raise InputError(f"this is lab {self.client}, and the run has {job.clients} clients")
        if "file" in job.problem or "file" in job.ansatz:
            raise InputError("the server may not name a file at a lab")
        device = self._group("device")
        if not device and not self.has_own_data:
            return job
        settings = msgspec.to_builtins(job)
        settings |= {key: self.values[key] for key in DATA_KEYS[1:4] if key in self.values}
        if "samples" in self.values:
            offered: int = convert(self.values["samples"], Count, "node config samples")
            settings["samples"] = [for_client(job.samples, lab) for lab in range(job.clients)]
            settings["samples"][self.client] = min(offered, settings["samples"][self.client])
        settings["noise"] |= self._group("noise")
        if "name" in device and "_target_" not in device:
            shipped = {path.stem: path for path in sorted((CONF / "device").glob("*.yaml"))}
            settings["device"] = read_document(choose(shipped, device["name"], "device"))
        settings["device"] = device if "_target_" in device else settings["device"] | device
        if problem := self._group("problem"):
            settings["problem"] = _own_states(job, problem)
        return convert(settings, Job)

    def _group(self, group: str) -> dict[str, Any]:
        """The keys under `group.`; a bare `group` is its name."""
        return {
            key.partition(".")[2] or "name": value
            for key, value in self.values.items()
            if key.partition(".")[0] == group
        }


def _own_states(job: Job, problem: dict[str, Any]) -> dict[str, Any]:
    if list(problem) != ["file"]:
        raise InputError("node config: of the problem, a lab can set problem.file only")
    own = read_ensemble(Path(problem["file"]))
    if (own.labels, np.shape(own.states)) != (job.ensemble.labels, job.ensemble.states.shape):
        raise InputError(f"{problem['file']}: needs the run's dimension and {job.ensemble.labels}")
    return ListedStates(states=own.to_entries()).to_spec()
