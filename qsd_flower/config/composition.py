"""From flat settings to a whole config, through the groups under `conf/`."""

import copy
import difflib
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qsd_flower.components import CONF, choose
from qsd_flower.config.overrides import Swept, Values
from qsd_flower.errors import InputError

GROUPS = ("method", "problem", "ansatz", "device", "runtime")


def compose(values: Values, config_dir: str | Path | None = None) -> dict[str, Any]:
    """`config_dir` adds the user's own files to the groups."""
    values = dict(values)
    for group in ("problem", "ansatz"):
        if values.get(f"{group}.file") is not None:
            values[group] = "file"
    choices = {group: values.pop(group) for group in GROUPS if isinstance(values.get(group), str)}
    folder = str(Path(config_dir).resolve()) if config_dir else None
    config = copy.deepcopy(_compose_groups(tuple(choices.items()), folder))
    for key, value in sorted(values.items(), key=lambda item: item[0].count(".")):
        if isinstance(value, Swept):
            raise InputError(
                f"{key}: several values make a sweep; add -m, or write a list as [a,b]"
            )
        _assign(config, key, copy.deepcopy(value))
    if any(isinstance(value, str) and "${" in value for value in values.values()):
        setup_globals()
        try:
            return OmegaConf.to_container(OmegaConf.create(config), resolve=True)  # type: ignore[return-value]
        except OmegaConfBaseException as error:
            raise InputError(str(error).splitlines()[0]) from None
    return config


def options(group: str, config_dir: str | None = None) -> dict[str, Path]:
    folders = [CONF, *([Path(config_dir)] if config_dir else [])]
    return {
        path.stem: path for folder in folders for path in sorted(folder.glob(f"{group}/*.yaml"))
    }


def config_loader(config_dir: str | None = None) -> ConfigLoaderImpl:
    """A loader of our own, which leaves the caller's Hydra application undisturbed."""
    setbase("1.3")
    setup_globals()
    search_path = create_config_search_path(str(CONF))
    if config_dir:
        search_path.prepend("user", f"file://{config_dir}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


@cache
def _compose_groups(choices: tuple[tuple[str, str], ...], config_dir: str | None) -> Any:
    """Hydra takes far longer than a small job, so each choice of groups is composed only once."""
    if config_dir and not Path(config_dir).is_dir():
        raise InputError(f"{config_dir}: no such folder")
    selection = []
    for group, name in choices:
        known = {option.lower(): option for option in options(group, config_dir)}
        selection.append(f"{group}={choose(known, name.lower(), group)}")
    # Every noise channel is there, at strength 0, the user's own among them.
    selection.append(f"noise=[{','.join(options('noise', config_dir))}]")
    try:
        config = config_loader(config_dir).load_configuration("config", selection, RunMode.RUN)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).splitlines()[0]) from None
    OmegaConf.set_struct(config, False)
    del config["hydra"]
    return OmegaConf.to_container(config)


def _assign(config: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.lstrip("+").split(".")
    node: Any = config
    for parent in parents:
        node = node.get(parent) if isinstance(node, dict) else None
    if isinstance(node, dict) and (last in node or key.startswith("+")):
        if isinstance(node.get(last), dict) and not isinstance(value, dict):
            rule = (
                "a name"
                if key in GROUPS
                else f"one of its keys, as in {key}.{next(iter(node[last]))}=…"
            )
            raise InputError(f"{key}: expected {rule}, got {value!r:.60}")
        node[last] = value
        return
    known = [*config]
    for group, inner in config.items():
        known += [f"{group}.{name}" for name in inner] if isinstance(inner, dict) else []
    if parents and isinstance(node, dict) and "name" in node:
        own = ", ".join(name for name in node if name not in ("_target_", "name")) or "no settings"
        raise InputError(f"unknown key {key}: {parents[0]}={node['name']} has {own}")
    close = [name for name in known if name.endswith(f".{key}")]
    close += difflib.get_close_matches(key, known, n=1)
    raise InputError(f"unknown key {key}" + (f"; did you mean {close[0]}?" if close else ""))
