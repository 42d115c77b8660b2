"""Settings as users give them, in Hydra's grammar or as Python values, made into one flat dict."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from qsd_flower.components import Component
from qsd_flower.config.conf_files import GROUPS, read_settings
from qsd_flower.config.objects import spec_of
from qsd_flower.errors import InputError

MAX_JOBS = 10_000
KEY = re.compile(r"(~|\+{0,2})[\w./@-]+", re.ASCII)
Values = dict[str, Any]  # by dotted key, which may start with Hydra's +, ++ or ~


class Swept(list[Any]):
    """The values that a sweep goes through, as opposed to one value that is a list."""


class StoredAnsatz(dict[str, Any]):
    """An ansatz that a run wrote into its `config.yaml`, whether or not the user had named it."""


def gather(
    arguments: Iterable[str],
    settings: Mapping[str, Any],
    *,
    config: str | Path | None = None,
    sweep_lists: bool = False,
) -> Values:
    """A `config` file, then `key=value` arguments, then keyword settings; the later one wins."""
    keywords = flatten(settings)
    if sweep_lists:
        keywords = {key: _swept_if_list(key, value) for key, value in keywords.items()}
    given = merge(*(flatten(parse(argument)) for argument in arguments), keywords)
    return given if config is None else merge(_read_config(Path(config), given), given)


def merge(*layers: Values) -> Values:
    """The last word on each key stands, whatever its prefix."""
    latest: dict[str, tuple[str, Any]] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        if bare(key) in ("hydra.run.dir", "hydra.sweep.dir"):
            key = "out"
        elif key.lstrip("+") in (*GROUPS, "problem.file", "ansatz.file"):
            key = bare(key)  # these are never new, so + adds nothing
        latest[bare(key)] = key, value
    return dict(latest.values())


def flatten(settings: Mapping[str, Any]) -> Values:
    """{"method": {"name": "local", "lr": 1}} → {"method": "local", "method.lr": 1}."""
    values: Values = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and not _is_whole(key, value):
            names = {"name": key} if bare(str(key)) in GROUPS else {}
            values |= flatten({names.get(inner, f"{key}.{inner}"): value[inner] for inner in value})
        else:
            values[str(key)] = value if key in ("problem", "ansatz", "device") else _plain(value)
    return values


def bare(key: str) -> str:
    return key.lstrip("+~")


def is_hydra_key(key: str) -> bool:
    """Whether a setting is Hydra's own, and so no part of a job."""
    return bare(key).startswith("hydra")


def parse(argument: str) -> Values:
    """One word in Hydra's grammar. A `glob()` is left for the sweep to match."""
    key, equals, text = str(argument).partition("=")
    if not KEY.fullmatch(key) or not (equals or key.startswith("~")):
        raise InputError(f"expected key=value, got {argument!r}")
    if key.startswith("~"):
        return {key: text or None}
    if bare(key) in ("out", "hydra.run.dir", "hydra.sweep.dir"):
        return {key: text.strip("'\"")}
    if is_hydra_key(key) and bare(key) != "hydra.sweeper.params":
        return {key: text}
    parser = OverridesParser.create()
    try:
        override = parser.parse_override(argument)
        if not override.is_sweep_override():
            return {key: override.value()}
        if isinstance(override.value(), Glob):
            return {key: Swept([override.value()])}
        if override.is_range_sweep():
            return {key: Swept(islice(override.sweep_iterator(), MAX_JOBS + 1))}
        if override.is_choice_sweep():
            choices = (f"{key}={one}" for one in override.sweep_string_iterator())
            return {key: Swept(parser.parse_override(one).value() for one in choices)}
    except (HydraException, ValueError):
        if key.endswith((".file", ".certificate")):  # the grammar has no room for "é (2).json"
            return {key: Swept(text.split(",")) if "," in text else text}
    raise InputError(f"{key}: expected a value, a,b,c or range(start,stop,step), got {text!r:.60}")


def _read_config(path: Path, given: Values) -> Values:
    """A run's stored `fit_ansatz`, or its absence, stands while its method and circuit do."""
    document = read_settings(path.expanduser())
    if not document:
        raise InputError(f"{path}: expected settings such as `sigma: 2`")
    document.pop("user_code", None)
    values = flatten(document)
    if all(isinstance(values.get(group), dict) for group in ("method", "problem", "ansatz")):
        values["ansatz"] = StoredAnsatz(values["ansatz"])
        values.setdefault("fit_ansatz", None)
        changed = any(key == "method" or bare(key).startswith("ansatz") for key in given)
        if changed and values["fit_ansatz"] is not False:
            del values["fit_ansatz"]
    return values


def _is_whole(key: str, value: Mapping[str, Any]) -> bool:
    """Whether a mapping replaces its group, or is data, rather than changing some settings."""
    if key == "problem":
        return not value.keys() <= {"name", "file", "priors", "angle", "labels", "dimension"}
    return "_target_" in value or "channels" in value


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return spec_of(value)
    if isinstance(value, Swept):
        return value
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _swept_if_list(key: str, value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    is_states = key == "problem" and not all(
        isinstance(one, str | Path | Component) for one in value[:1]
    )
    is_labels = key == "problem.labels" and not any(isinstance(one, list) for one in value)
    return value if is_states or is_labels else Swept(value)
