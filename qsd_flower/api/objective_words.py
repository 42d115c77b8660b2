"""The settings that `solve` and `compile` take. Hydra is imported only if there are any."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.objective import Objective


def read_words(
    words: Sequence[str],
    objective: Any,
    config_dir: str | Path | None,
    stored: Objective,
    groups: Sequence[str] = (),
) -> tuple[Objective, dict[str, Any]]:
    """The objective that changes or replaces `stored`, and the settings of the other `groups`."""
    if not words and not config_dir and isinstance(objective, Objective | None):
        return objective or stored, {}
    from qsd_flower.config.objectives import is_objective_key, objective_from
    from qsd_flower.config.overrides import gather

    values = gather(words, {} if objective is None else {"objective": objective})
    rest = {key: value for key, value in values.items() if not is_objective_key(key)}
    prefixes = [f"{group}." for group in groups]
    for key in rest:
        if not key.startswith(tuple(prefixes)):
            known = ", ".join(f"{prefix}KEY" for prefix in ["objective.", *prefixes])
            raise InputError(f"unknown key {key}: the settings here are objective, {known}")
    return objective_from(values, config_dir, stored=stored), rest
