"""Settings as users give them, in Hydra's grammar or as Python values, made into one flat dict."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from qsd_flower.components import Component
from qsd_flower.errors import InputError
from qsd_flower.files import read_document

MAX_JOBS = 10_000
Values = dict[str, Any]  # by dotted key; a leading + allows a new key


class Swept(list[Any]):
    """The values that a sweep goes through, as opposed to one value that is a list."""


def gather(
    arguments: Iterable[str],
    settings: Mapping[str, Any],
    *,
    config: str | Path | None = None,
    sweep_lists: bool = False,
) -> Values:
    """A stored `config`, then `key=value` arguments, then keyword settings; the later one wins."""
    values: Values = {}
    if config is not None:
        stored = read_document(Path(config))
        if not isinstance(stored, dict):
            raise InputError(f"{config}: expected settings such as `sigma: 2`")
        values = flatten(stored)
    given = flatten(settings)
    if sweep_lists:
        given = {key: _swept_if_list(key, value) for key, value in given.items()}
    return values | dict(map(_parse, arguments)) | given


def flatten(settings: Mapping[str, Any]) -> Values:
    """{"method": {"name": "local", "lr": 1}} → {"method": "local", "method.lr": 1}."""
    values: Values = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and not _is_whole(key, value):
            values |= flatten(
                {key if inner == "name" else f"{key}.{inner}": value[inner] for inner in value}
            )
        else:
            values[key] = value if key in ("problem", "ansatz", "device") else _plain(value)
    return values


def expand(values: Values) -> list[Values]:
    """Every combination of the swept values. The last key changes fastest."""
    axes = [value if isinstance(value, Swept) else [value] for value in values.values()]
    if not 1 <= prod(map(len, axes)) <= MAX_JOBS:
        raise InputError(f"a sweep must have 1 to {MAX_JOBS:,} jobs")
    return [flatten(dict(zip(values, chosen, strict=True))) for chosen in product(*axes)]


def swept_keys(values: Values) -> list[str]:
    return [key for key, value in values.items() if isinstance(value, Swept)]


def is_hydra_key(key: str) -> bool:
    """Whether a setting is Hydra's own, and so no part of a job."""
    return key.lstrip("+").startswith("hydra")


def _is_whole(key: str, value: Mapping[str, Any]) -> bool:
    """Whether a mapping replaces its group, or is data, rather than changing some settings."""
    if key == "problem":
        return not value.keys() <= {"name", "file", "priors", "angle"}
    return "_target_" in value or "channels" in value


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return value.to_spec()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _swept_if_list(key: str, value: Any) -> Any:
    is_states = (
        key == "problem" and isinstance(value, list) and not isinstance(value[0], str | Path)
    )
    return Swept(value) if isinstance(value, list | tuple) and not is_states else value


def _parse(argument: str) -> tuple[str, Any]:
    key, equals, text = str(argument).partition("=")
    if not equals or not re.fullmatch(r"\+{0,2}[\w./-]+", key):
        raise InputError(f"expected key=value, got {argument!r}")
    if key == "out" or is_hydra_key(key):
        return key, text.strip("'\"") if key == "out" else text
    try:
        override = OverridesParser.create().parse_override(argument)
        if not override.is_sweep_override():
            return key, override.value()
        if override.is_discrete_sweep() and not isinstance(override.value(), Glob):
            values = islice(override.sweep_iterator(), MAX_JOBS + 1)
            return key, Swept(map(Override._convert_value, values))
    except (HydraException, ValueError):
        if key.endswith((".file", ".certificate")):  # the grammar has no room for "é (2).json"
            return key, Swept(text.split(",")) if "," in text else text
    raise InputError(f"{key}: expected a value, a,b,c or range(start,stop,step), got {text!r:.60}")
