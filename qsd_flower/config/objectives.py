"""The objective that a caller's settings name."""

from pathlib import Path
from typing import Any

from qsd_flower.components import build
from qsd_flower.config.composition import compose
from qsd_flower.config.overrides import Values, bare, flatten
from qsd_flower.quantum.objectives.objective import Objective


def is_objective_key(key: str) -> bool:
    return bare(key).partition(".")[0] == "objective"


def objective_from(
    values: Values, config_dir: str | Path | None = None, *, stored: Objective | None = None
) -> Objective:
    """From the keys `objective` and `objective.*` of `values`; the others are left alone.

    Settings that name no objective change the `stored` one.
    """
    own: dict[str, Any] = {key: value for key, value in values.items() if is_objective_key(key)}
    if stored is not None:
        own = {"objective": stored} | own
    if len(own) == 1 and isinstance(own.get("objective"), Objective):
        return own["objective"]
    return build(compose(flatten(own), config_dir)["objective"], Objective, "objective")
