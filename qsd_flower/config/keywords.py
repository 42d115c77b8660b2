"""The settings that `run` and `sweep` take as keywords."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Fields = Mapping[str, Any]  # some of a group's settings, as in {"name": "fedavg", "lr": 0.3}


class _Default:
    def __repr__(self) -> str:
        return "default"


DEFAULT: Any = _Default()  # as in `conf/`; None is a value that some settings take


def collects_settings(function: Callable[P, R]) -> Callable[P, R]:
    """Passes the keywords that are settings as one dict, `settings["given"]`.

    They stand in the signature for editors to show. The dict keeps the order of the call, which
    is that of a sweep's columns.
    """
    defaults = function.__kwdefaults__ or {}
    options = {name for name, default in defaults.items() if default is not DEFAULT}

    @wraps(function)
    def call(*words: Any, **keywords: Any) -> R:
        own = {name: keywords.pop(name) for name in options & keywords.keys()}
        given = {name: value for name, value in keywords.items() if value is not DEFAULT}
        return function(*words, **own, given=given)  # type: ignore[arg-type]

    return call
