"""The settings that a fit takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qsd_flower.components import build, convert
from qsd_flower.config.composition import compose
from qsd_flower.config.objectives import is_objective_key, objective_from
from qsd_flower.config.overrides import gather
from qsd_flower.errors import InputError
from qsd_flower.federation.runtime import Runtime
from qsd_flower.inference.aim import Aim, refuse_certainty
from qsd_flower.inference.assessment import Priors
from qsd_flower.inference.plan import MAX_LABELS, MAX_LABS, distinct_labels
from qsd_flower.inference.release import PrivateFit, SampleShots
from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.simulation.world import Seed

KEYS = ("objective", "runtime", "seed", "clients", "privacy", "labels", "out")
LabCount = Annotated[int, msgspec.Meta(ge=1, le=MAX_LABS)]


@dataclass(frozen=True)
class FitSettings:
    """There are `terms` if the fit is private."""

    runtime: Runtime
    seed: int
    clients: int
    out: str | None
    privacy: Privacy
    terms: PrivateFit | None
    aim: Aim


def fit_settings(
    overrides: Sequence[str],
    settings: Mapping[str, Any],
    priors: Priors,
    config_dir: str | Path | None = None,
) -> FitSettings:
    values = gather(overrides, settings)
    for key in values:
        if key.partition(".")[0] not in KEYS:
            raise InputError(
                f"a fit takes the settings {', '.join(KEYS[:-1])} and {KEYS[-1]}, got {key}"
            )
    labels, shots = values.pop("labels", None), values.pop("privacy.shots", None)
    config = compose({key: values[key] for key in values if not is_objective_key(key)})
    privacy, terms = convert(config["privacy"], Privacy, "privacy"), None
    objective = objective_from(values, config_dir)
    refuse_certainty(objective)
    order = () if is_min_error(objective) else _order(labels, priors)
    if privacy.epsilon:
        shots = convert(1 if shots is None else shots, SampleShots, "privacy.shots")
        public = _public_labels(labels, priors)
        terms = PrivateFit(privacy, order or public, shots)
    elif shots is not None or (labels is not None and not order):
        raise InputError("labels and privacy.shots are for a private fit; give privacy.epsilon")
    return FitSettings(
        runtime=build(config["runtime"], Runtime, "runtime"),
        seed=convert(config["seed"], Seed, "seed"),
        clients=convert(config["clients"], LabCount, "clients"),
        out=config["out"],
        privacy=privacy,
        terms=terms,
        aim=Aim(objective.to_spec(), order),
    )


def _order(labels: Any, priors: Priors) -> tuple[str, ...]:
    """That of `labels`, or else of priors that are given by label."""
    if labels is None:
        labels = list(priors) if isinstance(priors, Mapping) else []
    if not isinstance(labels, list | tuple) or len(set(map(str, labels))) < len(labels):
        raise InputError(f"labels: list each once, as in labels=[left,right], got {labels!r:.60}")
    return tuple(map(str, labels))


def _public_labels(labels: Any, priors: Priors) -> tuple[str, ...]:
    if labels is None and isinstance(priors, Mapping):
        labels = list(priors)
    if not isinstance(labels, list | tuple):
        raise InputError(
            "a private fit cannot take its labels from the counts, where one sample could add "
            "one; list them, as in labels=[left,right], or give priors by label"
        )
    public = distinct_labels(list(map(str, labels)))
    if not 2 <= len(public) <= MAX_LABELS:
        raise InputError(f"labels: a fit needs 2 to {MAX_LABELS}, got {len(public)}")
    return public
