"""A fingerprint of a user's class, so that results of its earlier code are not taken for new."""

import dis
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from qsd_flower.store.identity import digest

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint(kind: type) -> str:
    """Covers the code that runs: the class's, and the user's functions and constants that it names.

    Comments, docstrings, the rest of the file and the module's path do not count.
    """
    return digest(_Reader(kind).describe(kind))


class _Reader:
    def __init__(self, kind: type) -> None:
        # An installed package counts as the user's where it extends one of our classes.
        ours = {base for base in kind.__mro__ if _package(base.__module__) == "qsd_flower"}
        self.packages = {
            _package(base.__module__) for base in kind.__mro__ if ours & {*base.__mro__}
        }
        self.seen: dict[int, Any] = {}

    def is_users(self, module: str | None) -> bool:
        package = _package(module or "__main__")
        if package == "qsd_flower" or package in sys.builtin_module_names:
            return False
        loaded = (sys.modules.get(module or ""), sys.modules.get(package))
        file = next(filter(None, (getattr(one, "__file__", None) for one in loaded)), "")
        return package in self.packages or not file.startswith(LIBRARIES)

    def describe(self, value: Any) -> Any:
        if isinstance(value, str | bytes | int | float | complex | range | slice | PurePath | None):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.tolist())
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if id(value) in self.seen:
            return "seen"
        self.seen[id(value)] = value
        described = [self.describe(part) for part in self._parts(value)]
        if isinstance(value, tuple):  # equal tuples may or may not be one object
            del self.seen[id(value)]
        return described

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, dict):
            yield from value.items()
        elif isinstance(value, CodeType):
            for step in dis.get_instructions(value):
                if step.opname != "NOP":
                    yield step.opname, step.argval
        elif isinstance(value, staticmethod | classmethod):
            yield value.__func__
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif isinstance(value, partial):
            yield value.func, value.args, value.keywords
        elif isinstance(value, ModuleType):
            yield "module" if self.is_users(value.__name__) else value.__name__
        elif isinstance(value, type) and self.is_users(value.__module__):
            yield from self._class_parts(value)
        elif isinstance(value, FunctionType) and self.is_users(value.__globals__.get("__name__")):
            yield from self._function_parts(value)
        elif self.is_users(type(value).__module__):
            yield type(value), getattr(value, "__dict__", None)
        else:  # a library's, perhaps wrapped round one of the user's functions
            yield getattr(value, "__name__", type(value).__name__)
            yield getattr(value, "__wrapped__", None)

    def _class_parts(self, kind: type) -> Iterator[Any]:
        for base in (base for base in kind.__mro__ if self.is_users(base.__module__)):
            yield [one.__name__ for one in base.__bases__ if not self.is_users(one.__module__)]
            for name, member in sorted(vars(base).items()):
                is_added = name.startswith(("__", "_abc_")) and not isinstance(member, FunctionType)
                if not is_added:
                    yield name, member

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        yield function.__code__, function.__defaults__, function.__kwdefaults__
        names = sorted(_names(function.__code__))
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                used.append(cell.cell_contents)
        for value in used:
            yield value
            if isinstance(value, ModuleType) and self.is_users(value.__name__):
                yield [vars(value)[name] for name in names if name in vars(value)]


def _names(code: CodeType) -> set[str]:
    inner = (_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return {name for name in code.co_names if not name.startswith("__")}.union(*inner)


def _package(module: str) -> str:
    return module.partition(".")[0]
