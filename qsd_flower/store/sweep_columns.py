"""The settings in which a sweep's jobs differ, which are the first columns of its table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.store.identity import PARTS, Config, digest

Cells = dict[str, Any]  # by dotted key
# A default that follows from other settings is no difference of its own.
FOLLOWS = {
    "ansatz": ("problem",),
    "method.gradient": ("problem", "problem.file", "problem.priors", "objective"),
    "fit_ansatz": ("method", "ansatz"),
}
# What a config without these groups means.
ABSENT = {"privacy": msgspec.to_builtins(Privacy()), "objective": MIN_ERROR.to_spec()}


def given_cells(values: Mapping[str, Any], config: Config) -> Cells:
    """The settings that the user gave: names and paths as typed, and the rest as resolved."""
    cells = {}
    for key, value in values.items():
        key, resolved = key.lstrip("+"), look_up(config, key.lstrip("+"))
        if key in ("out", "noise") or key.startswith(("~", "hydra", "runtime.")):
            continue
        is_name = isinstance(resolved, dict) and isinstance(value, str | Path)
        cells[key] = cell(value if is_name or resolved in (None, value) else resolved)
    return cells


def look_up(config: Config, key: str) -> Any:
    value: Any = ABSENT | config
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def cell(value: Any) -> Any:
    if isinstance(value, dict) and "name" in value:
        return value["name"]
    if isinstance(value, list | tuple) and any(isinstance(one, dict) for one in value):
        return f"#{digest(value)[:6]}"  # states or gates
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str)
    return value if isinstance(value, str | int | float | None) else str(value)


def differing(jobs: Sequence[tuple[Cells, Config, Config]], keys: Sequence[str]) -> list[str]:
    """`keys`, and whatever else tells the jobs apart. Each is (given, config, normalised config).

    A component's field counts only between jobs that name the same component, and no setting
    counts between jobs that chose different files from one of the user's own groups.
    """

    def column(key: str) -> list[Any]:
        return [given.get(key, cell(look_up(config, key))) for given, config, _ in jobs]

    given_keys = {key: None for given, _, _ in jobs for key in given}
    found = dict.fromkeys([*keys, *(k for k in given_keys if len({*column(k)}) > 1)])
    own_groups = [key for key in found if all(key.split(".")[0] not in job[1] for job in jobs)]
    resolved = [dict(_settings(normal)) for _, _, normal in jobs]
    for key in {key: None for settings in resolved for key in settings if key not in found}:
        values = [settings.get(key) for settings in resolved]
        if len({*values}) == 1:
            continue
        part = key.removeprefix("user_code.").partition(".")[0]
        context = [*own_groups, *FOLLOWS.get(key, FOLLOWS.get(part, ()))]
        if part in PARTS and key != part:
            context += [part, f"{part}.file"]
        if key == "sync_every" and any(column("privacy.epsilon")):  # releases follow from the rest
            context += [*found, "privacy.epsilon"]
        if key == "problem.states":  # a file's states hold their priors
            context += ["problem.priors"]
        places = list(zip(*map(column, context), [None] * len(jobs), strict=True))
        if len({*zip(places, values, strict=True)}) > len({*places}):
            found[key] = None
    return list(found)


def follows(rows: Sequence[Cells], key: str, leader: str) -> bool:
    """Whether `key` has one value for each value of `leader`."""
    return len({(row[leader], row[key]) for row in rows}) == len({row[leader] for row in rows})


def _settings(normal: Config) -> Iterator[tuple[str, Any]]:
    for key, value in normal.items():
        if key == "noise":
            yield from ((f"noise.{name}", cell(strength)) for name, _, strength in value)
        elif isinstance(value, dict):
            for name, inner in value.items():
                yield key if name == "name" else f"{key}.{name}", cell(inner)
        else:
            yield key, cell(value)
