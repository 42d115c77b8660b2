"""Specs for the methods, problems, circuits and devices that are passed as Python objects."""

import sys
from types import ModuleType
from typing import Any

from qsd_flower.components import Component, Spec, check_per_client, for_client
from qsd_flower.config.user_code import fingerprint
from qsd_flower.devices.device import Device
from qsd_flower.errors import InputError
from qsd_flower.quantum.ensemble_input import make_ensemble
from qsd_flower.quantum.problems import ListedStates
from qsd_flower.store.identity import Config, users_targets

IN_MEMORY = "in_memory_"


def spec_of(component: Component) -> Spec:
    """A component with no name is named for its class."""
    kind = _importable(type(component))
    target = f"{kind.__module__}.{kind.__qualname__}"
    return component.to_spec() | {"_target_": target, "name": component.name or kind.__name__}


def check_importable(config: Config, other_process: str) -> None:
    """Refuse a class that only this process knows."""
    for key, target in users_targets(config).items():
        if target.startswith((IN_MEMORY, "__main__.")):
            name = target.rpartition(".")[2]
            raise InputError(f"{key}: for {other_process}, define {name} at the top of a module")


def problem_spec(problem: Any) -> Spec:
    if not isinstance(problem, Component):
        problem = ListedStates(name="custom", states=make_ensemble(problem).to_entries())
    return spec_of(problem)


def ansatz_spec(ansatz: Any) -> Spec:
    if isinstance(ansatz, Component):
        return spec_of(ansatz)
    if not hasattr(ansatz, "qubits"):
        raise InputError(f"ansatz: expected a name or a QuantumCircuit, got {ansatz!r:.60}")
    from qsd_flower.quantum.qiskit_circuits import ansatz_from_qiskit

    return ansatz_from_qiskit(ansatz).to_spec()


def lab_devices(given: Any, clients: int) -> list[Device]:
    """From a device, backend, `Batch` or `Session` for all labs, or a list with one per lab."""
    from qsd_flower.devices.backend import GivenBackends
    from qsd_flower.devices.queues import is_ibms

    check_per_client(given, clients, "device")
    devices = []
    for client in range(clients):
        device = for_client(given, client)
        if hasattr(device, "target") or is_ibms(device, "Session"):
            device = GivenBackends().use(device)
        elif not isinstance(device, Device):
            raise InputError(f"device: expected a name, a Device or a backend, got {device!r:.60}")
        devices.append(device)
    return devices


def _importable(kind: type[Component]) -> type[Component]:
    """No path leads to a class made in a function, or since redefined, so it gets a module."""
    if getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind:
        return kind
    module = ModuleType(IN_MEMORY + fingerprint(kind))
    stand_in = type(kind)(kind.__name__, (kind,), {"__module__": module.__name__})  # type: ignore[misc]
    setattr(module, kind.__name__, stand_in)
    sys.modules[module.__name__] = module
    return stand_in
