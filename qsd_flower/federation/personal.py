"""A real lab's personal step: it makes its own measurement, tests it, and keeps it."""

import logging
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.meter import Meter
from qsd_flower.federation.trial import Trial, meanings_of, runs_for
from qsd_flower.learning.methods.method import Learned
from qsd_flower.learning.protocol import Protocol
from qsd_flower.quantum.export import bare_export
from qsd_flower.quantum.measurement import Measurement

MEASUREMENTS = "measurements"  # a folder under a lab's state
log = logging.getLogger(__name__)


def try_own(
    learned: Learned, protocol: Protocol, meter: Meter, shots: Array, state: str | None
) -> Array:
    """How often each class got each answer: (repeats, classes, answers)."""
    own = Trial(runs_for(learned, protocol)[0], shots.tolist())
    counts = own.take(meter, shots) @ meanings_of(own, protocol).astype(np.uint32)
    if state:
        circuit = own.runs[0].circuit.at(own.runs[0].angles[0])
        measurement = Measurement.of(
            protocol.labels,
            circuit.answer_effects(protocol.task.answers, protocol.dimension),
            built=bare_export(circuit, protocol.labels),
            objective=protocol.task.objective,
        )
        folder = Path(state, MEASUREMENTS, time_stamp())
        folder.mkdir(parents=True, exist_ok=True)
        measurement.save(folder, test_counts=counts[0].tolist())
        log.warning("this lab's own measurement is in %s", folder)
    return counts


def time_stamp() -> str:
    """A name for what a lab keeps under its state."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S.%f}"
