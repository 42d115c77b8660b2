"""Refuses a run that would not fit in memory, before it starts."""

import math

import numpy as np
import psutil

from qsd_flower.errors import InputError
from qsd_flower.federation.job import Job

BYTES_PER_SCORE = 32  # a round of a repeat: distance, success, shots and theta


def check_memory(job: Job) -> None:
    needed, installed = estimate_memory(job), psutil.virtual_memory().total
    if needed > 0.8 * installed:
        raise InputError(
            f"this run needs about {needed / 1e9:,.0f} GB of memory, and the machine has "
            f"{installed / 1e9:.0f} GB; lower repeats, clients, samples or sync_every"
        )


def estimate_memory(job: Job) -> int:
    """Roughly the peak, in bytes, of a run in one process."""
    task, samples = job.task, int(np.max(job.samples))
    reply = sum(
        math.prod(shape) * np.dtype(dtype).itemsize
        for shape, dtype in job.learner.reply_format(task)
    )
    per_repeat = (
        task.rounds * BYTES_PER_SCORE
        + job.clients * (8 * job.classes + 16)
        + (2 * job.clients * samples if job.class_ratio is not None else 0)
        + 24 * min(samples, job.sync_every)
        + 64 * task.circuit.parameters
    )
    return job.repeats * per_repeat + (4 * job.clients + 24) * reply
