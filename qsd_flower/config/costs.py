"""The defaults and the budget of a run whose shots are real."""

import math
from collections.abc import Sequence
from typing import Any

from qsd_flower.components import Count, convert, find_class
from qsd_flower.config.composition import Composer
from qsd_flower.config.overrides import Values, bare
from qsd_flower.devices.device import Device
from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job
from qsd_flower.learning.bill import MANY_JOBS, Bill, bill_for
from qsd_flower.learning.methods.method import Method
from qsd_flower.learning.methods.tomography import Tomography

ROUNDS = 3


def with_bench_defaults(values: Values, composer: Composer, devices: Any) -> Values:
    """What the user left open: one repeat, no imbalance, few rounds; on a queue, tomography."""
    config = composer.compose(values)[0]
    if devices is None:
        kinds: list[Any] = [_kind(config, "device", Device)]
    else:
        kinds = list(devices) if isinstance(devices, list | tuple) else [devices]
    if not any(getattr(kind, "costs_shots", True) for kind in kinds):
        return values
    is_open = open_keys(values, config, composer)
    chosen: Values = {"repeats": 1, "sigma": 0.0}
    if "method" in is_open and any(getattr(kind, "is_queued", True) for kind in kinds):
        chosen["method"] = "tomography"
    if "method" in chosen or issubclass(_kind(config, "method", Method), Tomography):
        samples = convert(config.get("samples"), Count | list[Count], "samples")
        most = max(samples, default=1) if isinstance(samples, list) else samples
        chosen["sync_every"] = math.ceil(most / ROUNDS)
    return {key: value for key, value in chosen.items() if key in is_open} | values


def open_keys(values: Values, config: dict[str, Any], composer: Composer) -> set[str]:
    """Of the settings whose default depends on others, those that the user left alone."""
    stock, own = Composer.of(None).compose({})[0], composer.files.own("config") or {}
    named = {bare(key).partition(".")[0] for key in [*values, *own]}
    return {
        key
        for key in ("method", "repeats", "sigma", "sync_every")
        if key not in named and config.get(key) == stock[key]
    }


def checked_bill(job: Job, devices: Sequence[Device], max_shots: int | None) -> Bill:
    """Refuses a plan above `max_shots`; or, with no such budget, one of many queued jobs."""
    jobs_per_request = max(device.jobs_per_request for device in devices)
    test_shots = (
        0 if all(device.is_exact for device in devices) else job.test_shots_planned * job.repeats
    )
    bill = bill_for(job.protocol, job.protocol.samples_of_labs, jobs_per_request, test_shots)
    if max_shots is not None and bill.shots > max_shots:
        raise InputError(f"this run takes {bill}, and max_shots is {max_shots:,}")
    if max_shots is None and bill.jobs >= MANY_JOBS and any(own.is_queued for own in devices):
        raise InputError(
            f"this run takes {bill}; use method=tomography with a larger sync_every, or ask for "
            f"them with max_shots={bill.shots}"
        )
    return bill


def _kind(config: dict[str, Any], key: str, base: type) -> type:
    return find_class(convert(config.get(key), dict[str, Any], key).get("_target_"), base, key)
