"""A run's checked settings: the job, where it runs and where its files go."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml
from msgspec import Meta

from qsd_flower.components import build, convert, find_class
from qsd_flower.config.composition import Composer
from qsd_flower.config.costs import ROUNDS, checked_bill, with_bench_defaults
from qsd_flower.config.objects import ansatz_spec, check_importable, lab_devices, problem_spec
from qsd_flower.config.overrides import StoredAnsatz, Swept, Values, bare
from qsd_flower.config.private_defaults import left_open, private_sync_every
from qsd_flower.config.user_code import fingerprint
from qsd_flower.devices.device import Device, GivenDevice
from qsd_flower.federation.job import Job
from qsd_flower.federation.limits import check_memory
from qsd_flower.federation.runtime import Runtime
from qsd_flower.learning.bill import Bill
from qsd_flower.learning.methods.method import Method
from qsd_flower.learning.methods.tomography import Tomography
from qsd_flower.store.identity import Config, file_origins, users_targets


@dataclass(frozen=True)
class RunSettings:
    """`devices` are the labs' devices, where the user passed them as objects.

    `origins` has a digest of what each of the user's files gave to the job. There is a `bill`
    where shots are real.
    """

    job: Job
    runtime: Runtime
    out: Path | None
    devices: list[Device] | None = None
    max_shots: int | None = None
    bill: Bill | None = None
    origins: dict[str, str] = field(default_factory=dict)

    @cached_property
    def config(self) -> Config:
        """The content of `config.yaml`."""
        config = msgspec.to_builtins(self.job)
        del config["type"]
        config["runtime"] = self.runtime.to_spec()
        if self.max_shots:
            config["max_shots"] = self.max_shots
        code = {
            key: fingerprint(find_class(target, object, key))
            for key, target in users_targets(config).items()
        }
        return config | {"user_code": code} if code else config

    def to_yaml(self) -> str:
        return yaml.dump(
            self.config, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None
        )


def resolve(values: Values, config_dir: str | Path | Composer | None = None) -> RunSettings:
    """Every check that can be made before any work starts."""
    composer, values = Composer.of(config_dir), dict(values)
    devices = values.pop("device") if _is_object(values.get("device")) else None
    for group, to_spec in [("problem", problem_spec), ("ansatz", ansatz_spec)]:
        if isinstance(values.get(group), Path):
            values[f"{group}.file"] = values.pop(group)
        elif _is_object(values.get(group)):
            values[group] = to_spec(values[group])
    if "method" in (to_choose := left_open(values, composer)):
        values = {"method": "tomography", **values}
    values = with_bench_defaults(values, composer, devices)
    config, template = composer.compose(values)
    if isinstance(values.get("problem"), str) and config.get("problem_declared") is None:
        config["problem_declared"] = True
    if _is_open_to_fit(config, values):
        stored = isinstance(values.get("ansatz"), StoredAnsatz)
        problem = config["problem"].get("name") if stored else template.choices.get("problem")
        may_differ = stored or composer.has_own_files
        if _names_circuit(values) or (may_differ and _has_other_circuit(config, composer, problem)):
            config["fit_ansatz"] = True
    settings = from_config(config, devices, choose_releases="sync_every" in to_choose)
    if not settings.runtime.shares_memory:
        check_importable(settings.config, f"runtime={settings.runtime.name}")
    settings.origins.update(template.origins | file_origins(config, settings.config))
    return settings


def from_config(
    config: Config, devices: Any = None, *, choose_releases: bool = False
) -> RunSettings:
    """From a whole config, and the device objects that were given beside it."""
    fields = {key: value for key, value in config.items() if key != "user_code"}
    spec = convert(fields.pop("runtime", None), dict[str, Any], "runtime")
    runtime, out = build(spec, Runtime, "runtime"), fields.pop("out", None)
    max_shots = convert(
        fields.pop("max_shots", None), Annotated[int, Meta(ge=1)] | None, "max_shots"
    )
    job = convert(fields, Job).resolved(has_device_objects=devices is not None)
    check_memory(job.protocol, exact_ratio=job.class_ratio is not None)
    devices = None if devices is None else lab_devices(devices, job.clients)
    if devices:
        job.device = GivenDevice(name=type(devices[0]).__name__).to_spec()
    used = devices or [build(job.device, Device, "device")]
    for device in used:
        job.check_device(device)
        device.check(job.task.circuit, job.clients)
    is_real = any(device.costs_shots for device in used)
    if choose_releases and (steps := private_sync_every(job, ROUNDS if is_real else math.inf)):
        job = msgspec.structs.replace(job, sync_every=steps)
        check_memory(job.protocol, exact_ratio=job.class_ratio is not None)
    bill = checked_bill(job, used, max_shots) if is_real or max_shots else None
    folder = Path(str(out)).expanduser() if out else None
    return RunSettings(job, runtime, folder, devices, max_shots, bill if is_real else None)


def stored_job(config: Config) -> Job:
    """A finished run's problem and noise. Its components are not built."""
    fields = {key: value for key, value in config.items() if key in Job.__struct_fields__}
    return convert(fields, Job)


def _is_object(value: Any) -> bool:
    """Whether a group's value is something other than a name or a whole spec."""
    is_spec = isinstance(value, dict) and "_target_" in value
    return not (value is None or is_spec or isinstance(value, str | int | float | Swept))


def _is_open_to_fit(config: Config, values: Values) -> bool:
    """Whether the method is tomography, and nothing has settled `fit_ansatz`."""
    if config.get("fit_ansatz") is not None or "fit_ansatz" in map(bare, values):
        return False
    method = convert(config.get("method"), dict[str, Any], "method")
    return issubclass(find_class(method.get("_target_"), Method, "method"), Tomography)


def _names_circuit(values: Values) -> bool:
    return any(
        bare(key).partition(".")[0] == "ansatz" and not isinstance(value, StoredAnsatz)
        for key, value in values.items()
    )


def _has_other_circuit(config: Config, composer: Composer, problem: str | None) -> bool:
    default = composer.default_ansatz(problem) or {}
    ansatz = convert(config.get("ansatz"), dict[str, Any], "ansatz")
    return any(ansatz.get(key) != value for key, value in default.items() if key != "_target_")
