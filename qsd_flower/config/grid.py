"""From a sweep's settings to those of each of its jobs."""

import json
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

from hydra.core.override_parser.types import Glob

from qsd_flower.config.composition import Composer
from qsd_flower.config.conf_files import GROUPS
from qsd_flower.config.overrides import MAX_JOBS, Swept, Values, bare, flatten, merge, parse
from qsd_flower.errors import InputError

PARAMS = "hydra.sweeper.params."


def expand(values: Values) -> list[Values]:
    """Every combination of the swept values. The last key changes fastest."""
    axes = [value if isinstance(value, Swept) else [value] for value in values.values()]
    if not 1 <= prod(map(len, axes)) <= MAX_JOBS:
        raise InputError(f"a sweep must have 1 to {MAX_JOBS:,} jobs")
    return [flatten(dict(zip(values, chosen, strict=True))) for chosen in product(*axes)]


def jobs_of(values: Values, composer: Composer) -> list[Values]:
    """As `expand`, but a swept group's key goes only to the options that have it, if any has."""
    jobs = expand(values)
    for group in (key for key in swept_keys(values) if key in GROUPS):
        if not (keys := [key for key in values if key.startswith(f"{group}.")]):
            continue
        options = {repr(job.get(group)): job.get(group) for job in jobs}
        fields = {name: _fields(group, option, composer) for name, option in options.items()}
        for key in keys:
            lacking = {name for name in options if key.split(".")[1] not in fields[name]}
            if len(lacking) < len(options):
                for job in (job for job in jobs if repr(job.get(group)) in lacking):
                    del job[key]
                jobs = list({_spelling(job): job for job in jobs}.values())
    return jobs


def _fields(group: str, option: Any, composer: Composer) -> Values:
    if isinstance(option, str | dict):
        with suppress(InputError):  # which the job reports for itself
            return composer.compose({group: option})[0][group]
    return {}


def _spelling(job: Values) -> tuple[Any, ...]:
    """Jobs share the objects of their values, whose text may not tell them apart."""
    return tuple((key, id(value)) for key, value in job.items())


def swept_keys(values: Values) -> list[str]:
    return [key for key, value in values.items() if isinstance(value, Swept)]


def sweep_settings(values: Values, composer: Composer) -> Values:
    """`values`, over what Hydra's own settings ask of a sweep, and with each `glob()` matched."""
    values = _with_params({key: values[key] for key in values if key != "hydra.mode"}, composer)
    if not composer.has_own_files:
        return values
    hydra = composer.hydra_settings(expand(values)[0])
    asked = flatten({PARAMS[:-1]: hydra["sweeper"].get("params") or {}})
    if hydra["sweep"]["dir"]:
        asked["out"] = hydra["sweep"]["dir"]
    launcher = hydra["runtime"]["choices"]["hydra/launcher"]
    if launcher != "basic" and values.get("hydra/launcher", launcher) == launcher:
        options = {key: one for key, one in hydra["launcher"].items() if key != "_target_"}
        asked["hydra/launcher"] = launcher
        asked |= {k: json.dumps(one) for k, one in flatten({"++hydra.launcher": options}).items()}
    return _with_params(merge(asked, values), composer)


def asks_for_sweep(values: Values, composer: Composer) -> bool:
    """Whether `hydra.mode` is MULTIRUN."""
    if "hydra.mode" in values or not composer.has_own_files:
        return values.get("hydra.mode") == "MULTIRUN"
    first = expand(_with_params(values, composer))[0]
    return composer.hydra_settings(first)["mode"] == "MULTIRUN"


def _with_params(values: Values, composer: Composer) -> Values:
    params = {key: value for key, value in values.items() if bare(key).startswith(PARAMS)}
    words = [
        bare(key).removeprefix(PARAMS) + "=" + _unquoted(value) for key, value in params.items()
    ]
    rest = {key: value for key, value in values.items() if key not in params}
    merged = merge(*map(parse, words), rest)
    return {key: _matched(key, value, composer) for key, value in merged.items()}


def _unquoted(value: Any) -> str:
    text = str(value)
    is_quoted = text[:1] in "'\"" and text.count(text[:1]) == 2 and text.endswith(text[:1])
    return text[1:-1] if is_quoted else text


def _matched(key: str, value: Any, composer: Composer) -> Any:
    if not (isinstance(value, Swept) and value and isinstance(value[0], Glob)):
        return value
    options = sorted(set(composer.options(bare(key))) - {"file", "labels"})  # these need a value
    if not (found := value[0].filter(options)):
        raise InputError(f"{key}: glob() matches none of {', '.join(options) or 'its options'}")
    return Swept(found)
