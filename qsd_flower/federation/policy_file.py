"""A lab's policy as it is written: in `node.toml`, or in Flower's node config."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qsd_flower.components import Spec, convert
from qsd_flower.errors import InputError
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.files import read_text


def read_policy(path: Path) -> LabPolicy:
    try:
        values = tomllib.loads("\n".join(read_text(path, max_megabytes=1).splitlines()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return make_policy(values, str(path))


def make_policy(values: Mapping[str, Any], origin: str = "node config") -> LabPolicy:
    """From tables or dotted keys, such as {"partition-id": 2, "noise.p": 0.1}, in any case."""
    settings: Spec = {}
    for key, value in _dotted(values):
        group, _, inner = key.partition(".")
        group = group.lower().replace("-", "_")
        if group == "device" and not inner:
            inner = "name"
        if group != "device" or inner.lower() in ("name", "_target_"):
            inner = inner.lower()  # a device's other settings are its class's fields
        place = settings.setdefault(group, {}) if inner else settings
        if not isinstance(place, dict) or (inner or group) in place:
            raise InputError(f"{origin}: {key} is given twice")
        place[inner or group] = value
    settings.pop("num_partitions", None)  # Flower's own
    for key in settings.keys() - set(LabPolicy.__struct_fields__):
        raise InputError(f"{origin}: unknown key {key!r}")
    # In TOML, a line that is added at the end falls under the last [heading].
    is_shipped = "_target_" not in settings.get("device", {})
    for group in ["noise", "problem", "device"] if is_shipped else ["noise", "problem"]:
        inside = settings[group] if isinstance(settings.get(group), dict) else {}
        for key in inside.keys() & set(LabPolicy.__struct_fields__):
            raise InputError(f"{origin}: {key} belongs above the heading [{group}]")
    if "partition_id" not in settings:
        raise InputError(f"{origin}: say which lab this is, as in partition-id = 1")
    try:
        return convert(settings, LabPolicy)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _dotted(values: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """A device's own settings may be tables, so only the top ones are opened."""
    pairs = []
    for key, value in values.items():
        is_group = isinstance(value, Mapping) and not prefix
        pairs += _dotted(value, f"{key}.") if is_group else [(prefix + key, value)]
    return pairs
