"""The memory that a run needs, so that one that would not fit is refused before it starts."""

import math

import numpy as np
import psutil

from qsd_flower.errors import InputError
from qsd_flower.learning.protocol import Protocol

BYTES_PER_SCORE = 32  # a round of a repeat: distance, success, shots and theta


def check_memory(protocol: Protocol, *, exact_ratio: bool) -> None:
    needed = run_memory(protocol, exact_ratio=exact_ratio)
    if needed > 0.8 * (installed := psutil.virtual_memory().total):
        raise InputError(
            f"this run needs about {needed / 1e9:,.0f} GB of memory, and the machine has "
            f"{installed / 1e9:.0f} GB; lower repeats, clients, samples or sync_every"
        )


def run_memory(protocol: Protocol, *, exact_ratio: bool) -> int:
    """Roughly the peak, in bytes, of a run in one process."""
    samples = int(protocol.samples_of_labs.max())
    datasets = protocol.clients * (8 * protocol.classes + 16 + 2 * samples * exact_ratio)
    return (
        protocol.repeats * (protocol.rounds * BYTES_PER_SCORE + datasets)
        + (4 * protocol.clients + 20) * _reply_memory(protocol)
        + lab_memory(protocol, samples, exact_ratio=exact_ratio)
    )


def lab_memory(protocol: Protocol, samples: int, *, exact_ratio: bool) -> int:
    """Roughly the peak, in bytes, of one lab's arrays."""
    per_repeat = (
        64
        + 32 * protocol.classes
        + 3 * samples * exact_ratio
        + 24 * min(samples, protocol.sync_every)
        + 96 * protocol.circuit.parameters
    )
    shifts = 8 * protocol.circuit.parameters**2
    return protocol.repeats * per_repeat + shifts + 4 * _reply_memory(protocol)


def _reply_memory(protocol: Protocol) -> int:
    formats = protocol.learner.reply_format(protocol.task).values()
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in formats)
