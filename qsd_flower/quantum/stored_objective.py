"""An objective in a result's file: its name and settings, which never cause an import."""

from functools import cache
from typing import Any, NoReturn

import msgspec

from qsd_flower.arrays import Array
from qsd_flower.components import CONF, Spec, build, convert
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.quantum.objectives.linear import MIN_ERROR, is_min_error
from qsd_flower.quantum.objectives.objective import Objective


class Unloaded(Objective):
    """A user's own objective, of which a file has only the name and `settings`."""

    settings: Spec

    def value(self, confusion: Array, priors: Array) -> NoReturn:
        self.refuse()

    def solve(self, states: Array, priors: Array, *, gap: float = 1e-8) -> NoReturn:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise InputError(
            f"this measurement's objective, {self.name!r:.60}, is not built in; give its "
            "--config-dir, or name an objective=…"
        )


def encode_objective(objective: Objective) -> Spec:
    if is_min_error(objective):
        return {"name": MIN_ERROR.name}
    if isinstance(objective, Unloaded):
        return {**objective.settings, "name": objective.name, "custom": True}
    settings, target = msgspec.to_builtins(objective), objective.to_spec()["_target_"]
    if name := next((name for name, own in _shipped().items() if own == target), None):
        return settings | {"name": name}
    return settings | {"name": objective.name or type(objective).__name__, "custom": True}


def decode_objective(document: Any) -> Objective:
    if document is None or document == {"name": MIN_ERROR.name}:
        return MIN_ERROR
    fields = convert(document, Spec, "objective")
    name = convert(fields.get("name"), str, "objective.name")
    settings = {key: fields[key] for key in fields if key not in ("_target_", "name", "custom")}
    if fields.get("custom") or name not in _shipped():
        return Unloaded(name=name, settings=settings)
    return build(settings | {"_target_": _shipped()[name], "name": name}, Objective, "objective")


@cache
def _shipped() -> dict[str, str]:
    return {path.stem: read_document(path)["_target_"] for path in CONF.glob("objective/*.yaml")}
