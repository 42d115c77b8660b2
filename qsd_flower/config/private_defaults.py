"""What a run does by default with `privacy.epsilon`, or with an objective that is not linear."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from qsd_flower.components import convert, find_class
from qsd_flower.config.composition import Composer
from qsd_flower.config.costs import open_keys
from qsd_flower.config.overrides import Values, bare
from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job
from qsd_flower.federation.schedule import enough
from qsd_flower.learning.methods.tomography import Tomography
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.quantum.objectives.objective import Objective

DECIDING = ("privacy", "method", "objective", "experiment")


def left_open(values: Values, composer: Composer) -> set[str]:
    """What is to be chosen for the user; nothing, unless the run needs tomography."""
    config = composer.compose(values)[0]
    privacy = config.get("privacy")
    is_private = isinstance(privacy, dict) and privacy.get("epsilon") is not None
    if is_private:
        return open_keys(values, config, composer)
    return set() if _is_linear(config) else open_keys(values, config, composer) & {"method"}


def _is_linear(config: Values) -> bool:
    objective = convert(config.get("objective"), dict[str, Any] | None, "objective")
    if not objective:
        return True
    return issubclass(find_class(objective.get("_target_"), Objective, "objective"), Linear)


def with_private_method(jobs: Sequence[Values], composer: Composer) -> list[Values]:
    """If one of `jobs` needs tomography, all take it, so that they can be compared."""
    with suppress(InputError):  # which each job reports for itself
        if any("method" in left_open(values, composer) for values in _one_for_each_privacy(jobs)):
            return [{"method": "tomography", **values} for values in jobs]
    return list(jobs)


def _one_for_each_privacy(jobs: Sequence[Values]) -> Iterable[Values]:
    """The distinct values of the settings that decide it, since a sweep may be long."""
    parts = [
        {key: job[key] for key in job if bare(key).partition(".")[0] in DECIDING} for job in jobs
    ]
    return {repr(part): part for part in parts}.values()


def private_sync_every(job: Job, most_rounds: float) -> int | None:
    """Every round is a release with noise of its own, so few are best."""
    protocol, method = job.protocol, job.protocol.learner
    labs = enough(job.participation, job.clients)
    noise = protocol.noise(job.privacy.shares(labs))
    if noise is None or not isinstance(method, Tomography):
        return None
    samples = protocol.samples_of_labs
    # Samples that go unused count too, since more rounds then reach more of the labs.
    rounds = method.releases(job.task, samples.sum(), labs * noise.variance)
    return math.ceil(samples.max() / min(rounds, most_rounds))
