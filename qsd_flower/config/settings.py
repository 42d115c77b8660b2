"""A run's checked settings: the job, where it runs and where its files go."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from qsd_flower.components import Component, build, check_per_client, convert, for_client
from qsd_flower.config.composition import compose
from qsd_flower.config.overrides import Swept, Values
from qsd_flower.devices.device import Device, GivenDevice, SimulatedDevice
from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job
from qsd_flower.federation.limits import check_memory
from qsd_flower.federation.runtime import Runtime
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.problems import ListedStates


@dataclass(frozen=True)
class RunSettings:
    """`devices` are the labs' devices, where the user passed them as objects."""

    job: Job
    runtime: Runtime
    out: Path | None
    devices: list[Device] | None = None

    @property
    def job_id(self) -> str:
        """What a sweep knows this job by."""
        return self.job.digest + ("" if self.runtime.shares_memory else f"-{self.runtime.name}")

    def to_yaml(self) -> str:
        """The content of `config.yaml`."""
        config = msgspec.to_builtins(self.job)
        del config["type"]
        config["runtime"] = self.runtime.to_spec()
        return yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None)


def resolve(values: Values, config_dir: str | Path | None = None) -> RunSettings:
    """Every check that can be made before any work starts."""
    values = dict(values)
    given = values.pop("device") if _is_object(values.get("device")) else None
    for group, to_spec in [("problem", _problem_spec), ("ansatz", _ansatz_spec)]:
        if isinstance(values.get(group), Path):
            values[f"{group}.file"] = str(values.pop(group))
        elif _is_object(values.get(group)):
            values[group] = to_spec(values[group])
    if isinstance(values.get("problem"), dict):
        values.setdefault("ansatz", "layered")
    return from_config(compose(values, config_dir), given)


def from_config(config: dict[str, Any], given: Any = None) -> RunSettings:
    """From a whole config, and the device objects that were `given` beside it."""
    runtime = build(convert(config.pop("runtime"), dict[str, Any], "runtime"), Runtime, "runtime")
    out = config.pop("out", None)
    job = convert(config, Job).resolved()
    check_memory(job)
    devices = None if given is None else _lab_devices(given, job.clients)
    if devices:
        job.device = GivenDevice(name=type(devices[0]).__name__).to_spec()
    for device in devices or [build(job.device, Device, "device")]:
        device.check(job.task.circuit, job.clients)
    return RunSettings(job, runtime, Path(str(out)).expanduser() if out else None, devices)


def _is_object(value: Any) -> bool:
    """Whether a group's value is something other than a name or a whole spec."""
    is_spec = isinstance(value, dict) and "_target_" in value
    return not (value is None or is_spec or isinstance(value, str | int | float | Swept))


def _problem_spec(problem: Any) -> dict[str, Any]:
    if not isinstance(problem, Component):
        problem = ListedStates(name="custom", states=make_ensemble(problem).to_entries())
    return problem.to_spec()


def _ansatz_spec(ansatz: Any) -> dict[str, Any]:
    if isinstance(ansatz, Component):
        return ansatz.to_spec()
    if not hasattr(ansatz, "qubits"):
        raise InputError(f"ansatz: expected a name or a QuantumCircuit, got {ansatz!r:.60}")
    from qsd_flower.quantum.qiskit_circuits import ansatz_from_qiskit

    return ansatz_from_qiskit(ansatz).to_spec()


def _lab_devices(given: Any, clients: int) -> list[Device]:
    """From a device or a Qiskit backend for all labs, or a list with one per lab."""
    from qsd_flower.devices.backend import GivenBackends

    check_per_client(given, clients, "device")
    devices = []
    for client in range(clients):
        device = for_client(given, client)
        if hasattr(device, "target"):
            device = GivenBackends().use(device)
        elif isinstance(device, SimulatedDevice):
            device = copy.copy(device)  # each lab's has its own source
        elif not isinstance(device, Device):
            raise InputError(f"device: expected a name, a Device or a backend, got {device!r:.60}")
        devices.append(device)
    return devices
