"""From flat settings to a whole config, composed by Hydra."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qsd_flower.components import choose
from qsd_flower.config.conf_files import GROUPS, ConfFiles, as_text
from qsd_flower.config.overrides import KEY, Swept, Values, bare, is_hydra_key
from qsd_flower.errors import InputError
from qsd_flower.store.identity import digest

TEXT_KEYS = (".file", ".certificate", ".states", ".name")
SLOT = re.compile(r"<slot (\d+)>")


@dataclass(frozen=True)
class Template:
    """A composed config, with a slot for each value that was given.

    `hydra` holds Hydra's own settings, and `origins` a digest of each of the user's group files.
    """

    config: dict[str, Any]
    hydra: dict[str, Any]
    origins: dict[str, str]

    @property
    def choices(self) -> dict[str, Any]:
        return self.hydra["runtime"]["choices"]


class Composer:
    """Hydra takes longer than a small job, so jobs that differ only in values share a template."""

    def __init__(self, config_dir: str | Path | None = None) -> None:
        self.files = ConfFiles.of(config_dir)
        self.has_own_files = bool(config_dir)
        self.options = cache(self.files.options)
        self._is_group = cache(self.files.is_group)
        self._template = cache(self._compose)

    @classmethod
    def of(cls, config_dir: "str | Path | Composer | None") -> "Composer":
        """The user's files may change between calls, so only `conf/` alone is remembered."""
        if isinstance(config_dir, Composer):
            return config_dir
        return cls(config_dir) if config_dir else _built_in()

    def compose(self, values: Values) -> tuple[dict[str, Any], Template]:
        """The config, with its slots filled and `${…}` resolved, and the template it came from."""
        wholes, values = _split_wholes(values)
        words, slots = self._words(values, wholes)
        template = self._template(words)
        config = _fill(template.config, slots) | wholes
        if config.get("out") is None:
            config["out"] = template.hydra["run"]["dir"] or None
        if "${" not in repr(config):
            return config, template
        with _short_errors():
            return OmegaConf.to_container(OmegaConf.create(config), resolve=True), template  # type: ignore[return-value]

    def hydra_settings(self, values: Values) -> dict[str, Any]:
        """Hydra's own settings in the user's files, for one job's `values`."""
        choices = {key: value for key, value in values.items() if self._is_choice(key, value)}
        return self._template(self._words(choices, {})[0]).hydra

    def default_ansatz(self, problem: str | None) -> dict[str, Any] | None:
        """That of the problem with this name. A problem with no file here is like any file's."""
        name = problem if problem in self.options("problem") else "file"
        return self._template((f"problem='{name}'",), with_own=False).config.get("ansatz")

    def _is_choice(self, key: str, value: Any) -> bool:
        group = bare(key).partition("@")[0]
        is_name = isinstance(value, str | list) or key.startswith("~")
        return is_name and not is_hydra_key(key) and self._is_group(group)

    def _words(self, values: Values, wholes: Values) -> tuple[tuple[str, ...], list[Any]]:
        """Hydra's overrides, and the values of their slots."""
        values = dict(values)
        if values.keys() & {"problem.labels", "problem.dimension"}:
            values.setdefault("problem", "labels")
        if values.get("problem.copies", 1) != 1:
            values.setdefault("ansatz", "layered")  # a problem's own is for one copy
        for group in ("problem", "ansatz"):
            if group == "problem" and group in wholes:
                values[group] = "file"  # for its ansatz
            if values.get(f"{group}.file") is not None:
                values[group] = "file"
        words: list[str] = []
        slots: list[Any] = []
        for key, value in sorted(values.items(), key=lambda item: item[0].count(".")):
            if isinstance(value, Swept):
                raise InputError(
                    f"{key}: several values make a sweep; add -m, or write a list as [a,b]"
                )
            if bare(key).startswith(("hydra.sweep", "hydra.launcher", "hydra/launcher")):
                raise InputError(f"{key}: this is a sweep's setting; add -m")
            if is_hydra_key(key):
                raise InputError(f"unknown key {key}: of Hydra's own, a run takes hydra.run.dir")
            if not KEY.fullmatch(key):
                raise InputError(f"unknown key {key!r:.60}")
            if key.startswith("~"):
                words.append(key if value is None else f"{key}={value}")
            elif key == "noise":
                raise InputError(f"noise: expected one of its keys, as in noise.p=…, got {value!r}")
            elif key in GROUPS or self._is_choice(key, value):
                words.append(self._choice(key, value))
            else:
                words.append(f"{key}='<slot {len(slots)}>'")
                slots.append(_escaped(key, value))
        return tuple(words), slots

    def _choice(self, key: str, value: Any) -> str:
        group = bare(key).partition("@")[0]
        options = self.options(group)
        known = {option.lower(): option for option in sorted(options)}

        def option(name: Any) -> str:
            if not isinstance(name, str):
                raise InputError(f"{group}: expected a name, got {name!r:.60}")
            if name in options or self.files.is_config(f"{group}/{name}"):
                return repr(name)
            if not options:
                raise InputError(
                    f"{group}: no folder given by --config-dir has {group}/{name}.yaml"
                )
            return repr(choose(known, name.lower(), group))

        key = key.replace("++", "+")  # Hydra cannot force a group
        if isinstance(value, list) and key not in GROUPS:
            return f"{key}=[{','.join(map(option, value))}]"
        return f"{key}={option(value)}"

    def _compose(self, words: tuple[str, ...], *, with_own: bool = True) -> Template:
        try:
            config = self._ask_hydra(words, with_own)
        except InputError:
            choices = [word for word in words if not SLOT.search(word)]
            if len(choices) < len(words):
                without_values = self._ask_hydra(choices, with_own)
                del without_values["hydra"]
                for word in words:
                    if word not in choices and not word.startswith("+"):
                        _check_known(without_values, word.partition("=")[0])
            raise
        own = config.pop("hydra")
        chosen = [f"{group}/{own['runtime']['choices'].get(group)}" for group in GROUPS]
        files = {name: self.files.own(name) for name in chosen}
        return Template(config, own, {name: digest(one) for name, one in files.items() if one})

    def _ask_hydra(self, words: Sequence[str], with_own: bool) -> dict[str, Any]:
        defaults, ours, own = self.files.layers(with_own=with_own)
        place = len(GROUPS) + 1  # our values follow our groups, and the user's follow ours
        defaults.insert(place, {"qsd_flower@_global_": "values"})
        if "_self_" not in defaults:
            defaults.append("_self_")
        settings = own.get("hydra") or {}
        if not isinstance(settings, dict) or "searchpath" in settings:
            raise InputError("hydra: expected settings such as run.dir, and no searchpath")
        settings = settings | {"searchpath": [as_text(self.files.full_path())]}
        no_folders = {"hydra": {"run": {"dir": ""}, "sweep": {"dir": ""}}}
        with _short_errors(), _own_hydra():
            store = ConfigStore.instance().store
            store("values", ours | no_folders, group="qsd_flower")
            store("qsd_flower_config", {"defaults": defaults, **own, "hydra": settings})
            config = hydra.compose("qsd_flower_config", list(words), return_hydra_config=True)
            return OmegaConf.to_container(config, enum_to_str=True)  # type: ignore[return-value]


def compose(values: Values, config_dir: str | Path | None = None) -> dict[str, Any]:
    """`config_dir` adds the user's own files to those of `conf/`."""
    return Composer.of(config_dir).compose(values)[0]


@cache
def _built_in() -> Composer:
    return Composer()


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra has one global instance. That of the caller's application is put back afterwards."""
    instance, base = GlobalHydra.instance(), version.VersionBase.instance()
    theirs, their_base = instance.hydra, base.version_base
    instance.clear()
    Plugins.instance().register(ConfFiles)
    try:
        # This folder holds no config: Hydra finds them all through `ConfFiles`.
        folder = str(Path(__file__).resolve().parent)
        with hydra.initialize_config_dir(folder, JobRuntime().get("name"), version_base="1.3"):
            yield
    finally:
        GlobalHydra.set_instance(instance)
        instance.hydra, base.version_base = theirs, their_base


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        cause = error if str(error) else error.__cause__
        text = str(cause).split("\n\n")[0].split("\n    full_key")[0]
        key = getattr(cause, "full_key", None)
        text = SLOT.sub("…", " ".join(text.split()))
        raise InputError(f"{key}: {text:.300}" if key else f"{text:.300}") from None
    except RecursionError:
        raise InputError("the settings refer to each other in a circle") from None


def _split_wholes(values: Values) -> tuple[Values, Values]:
    """Groups that were given whole, with the changes to their fields; and all other values."""
    wholes = {
        key: as_text(value)
        for key, value in values.items()
        if key in (*GROUPS, "noise") and isinstance(value, dict)
        if values.get(f"{key}.file") is None
    }
    rest = {}
    for key, value in values.items():
        group, _, field = bare(key).partition(".")
        if group not in wholes or isinstance(value, Swept):
            rest[key] = value
        elif key.startswith("~"):
            wholes[group].pop(field, None)
        elif field:
            wholes[group][field] = _escaped(key, value)
    return wholes, rest


def _escaped(key: str, value: Any) -> Any:
    """Paths, states and whole specs are data, in which `${` means nothing."""
    if isinstance(value, Path):
        return as_text(str(value))
    return as_text(value) if key.endswith(TEXT_KEYS) or isinstance(value, dict) else value


def _fill(node: Any, slots: list[Any]) -> Any:
    if isinstance(node, dict):
        return {key: _fill(inner, slots) for key, inner in node.items()}
    if isinstance(node, list):
        return [_fill(inner, slots) for inner in node]
    slot = isinstance(node, str) and SLOT.fullmatch(node)
    return slots[int(slot[1])] if slot else node


def _check_known(config: dict[str, Any], key: str) -> None:
    known = [*config]
    for group, inner in config.items():
        known += [f"{group}.{name}" for name in inner] if isinstance(inner, dict) else []
    if ".".join(key.split(".")[:2]) in known:
        return
    group = key.partition(".")[0]
    if isinstance(node := config.get(group), dict) and "name" in node:
        own = ", ".join(name for name in node if name not in ("_target_", "name")) or "no settings"
        raise InputError(f"unknown key {key}: {group}={node['name']} has {own}") from None
    close = [name for name in known if name.endswith(f".{key}")]
    close += difflib.get_close_matches(key.lower(), known, n=1)
    advice = f"; did you mean {close[0]}?" if close else ""
    raise InputError(f"unknown key {key}{advice}") from None


def config_loader() -> Any:
    """Hydra's loader, for its launchers."""
    with _own_hydra():
        loader = GlobalHydra.instance().config_loader()
    version.setbase("1.3")
    return loader
