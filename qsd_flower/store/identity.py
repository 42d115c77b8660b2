"""When two configs describe the same job, whichever release wrote them."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from qsd_flower.components import Component, find_class
from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job

Config = dict[str, Any]  # the content of a config.yaml
PARTS = ("method", "problem", "objective", "ansatz", "dataset", "device")


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def seal(config: Config) -> str:
    """A digest of the job exactly as it is written, which tells whether it was edited since."""
    return digest({"type": "Job"} | {key: config[key] for key in config if key != "runtime"})


class Identities:
    """Compares stored configs with those of the jobs `asked` for.

    A user's class is imported only if one of those jobs names it, never for a stored config.
    """

    def __init__(self, asked: Iterable[Config]) -> None:
        targets = {one for config in asked for one in users_targets(config).values()}
        self._users = {_class_name(one): find_class(one, object, "class") for one in targets}
        self._job_defaults = _defaults(Job)
        self._defaults: dict[str, dict[str, Any]] = {}

    def of(self, config: Config) -> str:
        return digest(self.normalised(config))

    def normalised(self, config: Config) -> Config:
        """With no module path, no setting at its class's default or None, and no zero noise."""
        normal = _without(self._job_defaults, {k: v for k, v in config.items() if v is not None})
        normal.pop("max_shots", None)  # a budget changes no number
        normal |= {part: self._part(config[part]) for part in PARTS if part in normal}
        normal.pop("problem_declared", None)  # naming the default problem makes no other job
        if "privacy" in normal:
            normal["privacy"] = _without(self._job_defaults["privacy"], normal["privacy"])
        noise = config["noise"]
        normal["noise"] = [  # a list, since channels act in order
            [key, _class_name(target), _plain(noise[key])]
            for key, target in _active_channels(noise).items()
        ]
        normal["runtime"] = _class_name(config["runtime"]["_target_"])
        return normal

    def resumes(self, stored: Config, asked: Config) -> bool:
        """Whether `asked` may go on from a checkpoint of `stored`.

        It may move to another runtime, and its device's code may have been mended. Version 1
        stored neither code nor `fit_ansatz`.
        """
        ignored = {"runtime", "user_code"} | ({"fit_ansatz"} - stored.keys())
        old, new = (
            {key: value for key, value in self.normalised(config).items() if key not in ignored}
            for config in (stored, asked)
        )
        code = stored.get("user_code", {}).items()
        now = asked.get("user_code", {})
        return old == new and all(now.get(key) == one for key, one in code if key != "device")

    def _part(self, spec: Config) -> Config:
        target = spec["_target_"]
        if target not in self._defaults:
            kind = self._users.get(_class_name(target))
            if _is_ours(target):
                with suppress(InputError):  # a class that no longer exists
                    kind = find_class(target, Component, "class")
            self._defaults[target] = _defaults(kind) if kind else {}
        return _without(self._defaults[target], spec) | {"_target_": _class_name(target)}


def users_targets(config: Config) -> dict[str, str]:
    """The user's own classes in a job, by the setting that names each."""
    targets = {part: config[part]["_target_"] for part in PARTS if part in config}
    targets |= {f"noise.{key}": one for key, one in _active_channels(config["noise"]).items()}
    return {key: target for key, target in targets.items() if not _is_ours(target)}


def is_version_1(config: Config) -> bool:
    return "fit_ansatz" not in config


def revised_rules(config: Config) -> set[str]:
    """What in this job was trained or scored otherwise in version 1, so that rows must not mix."""
    method = _class_name(config["method"]["_target_"])
    applies = {
        "balanced's average": method == "Balanced",
        "the weighting of labs that differ": (
            method in ("Balanced", "Tomography") and _labs_differ(config)
        ),
        "success under readout error": "readout" in _active_channels(config["noise"]),
        "success on a real device": (
            _class_name(config["device"]["_target_"]) not in ("AerDevice", "NumpyDevice")
        ),
    }
    return {rule for rule, holds in applies.items() if holds}


def code_origins(config: Config) -> dict[str, str]:
    """The fingerprint of each of the user's classes, by its name; empty where none was stored."""
    code = config.get("user_code", {})
    return {_class_name(one): code.get(key, "") for key, one in users_targets(config).items()}


def file_origins(given: Mapping[str, Any], config: Config) -> dict[str, str]:
    """Digests of what `config` took from the problem and circuit files that `given` names."""
    origins = {}
    problem, ansatz = _plain(config["problem"]), _plain(config["ansatz"])
    if file := given["problem"].get("file"):
        path, states = Path(file).expanduser().resolve(), problem.get("states", [])
        origins[f"states of {path}"] = digest([state | {"prior": None} for state in states])
        if given["problem"].get("priors") is None:
            origins[f"priors of {path}"] = digest([state.get("prior") for state in states])
    if file := given["ansatz"].get("file"):
        circuit = [ansatz.get(key) for key in ("width", "gates", "measured")]
        origins[f"circuit of {Path(file).expanduser().resolve()}"] = digest(circuit)
    return origins


def _active_channels(noise: Config) -> dict[str, str]:
    return {
        key: target
        for key, target in noise.get("channels", {}).items()
        if (any(noise[key]) if isinstance(noise[key], list) else noise[key])
    }


def _labs_differ(config: Config) -> bool:
    strengths = (config["noise"][key] for key in _active_channels(config["noise"]))
    is_uneven = any(isinstance(each, list) and len(set(each)) > 1 for each in strengths)
    return is_uneven or bool((config.get("faults") or {}).get("labs"))


def _is_ours(target: str) -> bool:
    return target.startswith("qsd_flower.")


def _class_name(target: str) -> str:
    name = target.replace(":", ".").rpartition(".")[2]
    return name if _is_ours(target) else f"class {name}"


def _defaults(kind: type) -> dict[str, Any]:
    fields = msgspec.structs.fields(kind) if issubclass(kind, msgspec.Struct) else ()
    return {
        one.name: _plain(msgspec.to_builtins(_default(one))) for one in fields if not one.required
    }


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default_factory() if field.default is msgspec.NODEFAULT else field.default


def _without(defaults: Mapping[str, Any], spec: Config) -> Config:
    fields = {key: _plain(value) for key, value in spec.items()}
    return {key: one for key, one in fields.items() if key not in defaults or defaults[key] != one}


def _plain(value: Any) -> Any:
    """One spelling for 1 and 1.0, for lists and tuples, and for None and absence."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
