"""The objective that a caller's settings name."""

from pathlib import Path
from typing import Any

from qsd_flower.components import build
from qsd_flower.config.composition import Composer, compose
from qsd_flower.config.overrides import Values, bare, flatten
from qsd_flower.quantum.objectives.objective import Objective
from qsd_flower.quantum.stored_objective import Unloaded


def is_objective_key(key: str) -> bool:
    return bare(key).partition(".")[0] == "objective"


def objective_from(
    values: Values, config_dir: str | Path | None = None, *, stored: Objective | None = None
) -> Objective:
    """From the keys `objective` and `objective.*` of `values`; the others are left alone.

    Settings that name no objective change the `stored` one.
    """
    own: dict[str, Any] = {key: value for key, value in values.items() if is_objective_key(key)}
    if isinstance(stored, Unloaded) and own.get("objective", stored.name) == stored.name:
        return _loaded(stored, own, config_dir)
    if stored is not None:
        own = {"objective": stored} | own
    if len(own) == 1 and isinstance(own.get("objective"), Objective):
        return own["objective"]
    return build(compose(flatten(own), config_dir)["objective"], Objective, "objective")


def _loaded(stored: Unloaded, own: Values, config_dir: str | Path | None) -> Objective:
    """The class comes from the user's own folder; a result's file gives only values."""
    if not config_dir or stored.name not in Composer.of(config_dir).options("objective"):
        stored.refuse()
    spec = compose(own | {"objective": stored.name}, config_dir)["objective"]
    kept = {key: value for key, value in stored.settings.items() if f"objective.{key}" not in own}
    return build(spec | kept, Objective, "objective")
