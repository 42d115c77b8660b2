"""Typed settings: classes that a config names by `_target_`, and the checks on their values."""

import inspect
import pkgutil
import re
from abc import ABCMeta
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from qsd_flower.errors import InputError

T = TypeVar("T")
Spec = dict[str, Any]
Probability = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Angle = Annotated[float, Meta(ge=-100, le=100)]
Count = Annotated[int, Meta(ge=1, le=10**8)]

_PACKAGE = Path(__file__).parent
# A wheel holds conf/ inside the package, and a checkout beside it.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


class Settings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, dict=True):
    """A group of typed settings."""


class _Abstract(msgspec.StructMeta, ABCMeta):
    """Lets a component have abstract methods."""


class Component(Settings, kw_only=True, metaclass=_Abstract):
    """An exchangeable part. Its annotated fields are its settings in `conf/`."""

    name: str = ""

    def to_spec(self) -> Spec:
        """The settings from which `build` makes this component again."""
        target = f"{type(self).__module__}.{type(self).__qualname__}"
        return {"_target_": target, **msgspec.to_builtins(self)}


def convert(value: Any, kind: Any, key: str = "") -> Any:
    """`value` as a `kind`, or an error that names the setting, the rule and the value."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        rule, _, path = str(error).replace("`", "").partition(" - at $")
        for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
            value = value[name or int(index)]
        rule = rule.partition(", got")[0].replace("Invalid enum value", "Unknown choice")
        received = f", got {value!r:.60}" if rule.startswith("Expected") else ""
        where = (key + path).lstrip(".") or "settings"
        raise InputError(f"{where}: {rule[0].lower()}{rule[1:]}{received}") from None


def shipped_path(target: str) -> str | None:
    """Where one of the classes in `conf/` lives. They are known by name, so that they can move."""
    is_ours = target.startswith(f"{__package__}.")
    return _shipped_paths().get(target.rpartition(".")[2]) if is_ours else None


@cache
def _shipped_paths() -> dict[str, str]:
    text = "".join(path.read_text("utf-8") for path in CONF.glob("*/*.yaml"))
    return {name: path for path, name in re.findall(rf"({__package__}\.[\w.]+\.(\w+))", text)}


def find_class(target: Any, base: type[T], key: str) -> type[T]:
    """The subclass of `base` that a dotted path names."""
    try:
        found = pkgutil.resolve_name(shipped_path(str(target)) or str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import {target} ({error})") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: {target} is not a subclass of {base.__name__}")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
        raise InputError(f"{key}: {target} must define {missing}")
    return found


def build(spec: Spec, base: type[T], key: str) -> T:
    """The component that `spec` describes."""
    fields = dict(spec)
    return convert(fields, find_class(fields.pop("_target_", None), base, key), key)


def for_client(value: T | list[T], client: int) -> T:
    """A client's value of a setting that is one value, or a list with one per client."""
    return value[client] if isinstance(value, list) else value


def check_per_client(value: object, clients: int, key: str) -> None:
    if isinstance(value, list) and len(value) != clients:
        raise InputError(f"{key}: a list needs one value per client ({clients}), got {len(value)}")


def choose(options: dict[str, T], name: str, key: str) -> T:
    if name not in options:
        raise InputError(f"{key}: expected one of {', '.join(options)}, got {name!r}")
    return options[name]
