"""One round at one lab: its samples, and the only way for a learner to measure them."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.devices.device import Device
from qsd_flower.errors import QsdError
from qsd_flower.quantum.circuit import Circuit

ANGLES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Fault:
    """What is wrong at a faulty lab: its labels are shifted by one class, or its angles are off."""

    flips_labels: bool = False
    angle_offset: float = 0.0


class Batch:
    """`labels` (steps, repeats) are the samples' classes, and `rng` is the learner's randomness.

    Every shot passes through `measure`, which counts it in `shots` (repeats,).
    """

    def __init__(
        self,
        labels: Array,
        classes: int,
        device: Device,
        fault: Fault,
        *,
        rng: np.random.Generator,
        device_rng: np.random.Generator,
    ) -> None:
        self.labels = (labels + 1) % classes if fault.flips_labels else labels
        self.classes = classes
        self.rng = rng
        self.shots = np.zeros(labels.shape[1], np.uint64)
        self._device, self._device_rng, self._fault = device, device_rng, fault

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, repeats: Array | None = None
    ) -> Array:
        """One shot at each of `angles` (m, n, parameters) → outcomes (m, n).

        `labels` is (n,) or (m, n). The n columns are all repeats, or those listed in `repeats`.
        """
        shape = angles.shape[:2]
        if self._fault.flips_labels:
            labels = (labels + (self.classes - 1)) % self.classes
        if self._fault.angle_offset:
            angles = angles + self._fault.angle_offset
        flat_labels = np.empty(shape, np.uint8)
        flat_labels[:] = labels
        flat_angles = angles.reshape(-1, circuit.parameters)
        outcomes = np.asarray(
            self._device.measure(circuit, flat_labels.ravel(), flat_angles, self._device_rng)
        )
        if not (
            outcomes.shape == (len(flat_angles),)
            and outcomes.dtype.kind in "biu"
            and 0 <= outcomes.min() <= outcomes.max() < len(circuit.answers)
        ):
            raise QsdError(
                f"device {type(self._device).__name__} must return {len(flat_angles)} integers "
                f"from 0 to {len(circuit.answers) - 1}, one per shot"
            )
        self.shots[slice(None) if repeats is None else repeats] += shape[0]
        return outcomes.astype(np.uint8, copy=False).reshape(shape)

    def tally(self, circuit: Circuit, settings: Array, shots: int) -> Array:
        """Spend `shots` on each sample, going round `settings` (1 or repeats, s, parameters).

        Returns how often each outcome came: (repeats, classes, s, outcomes).
        """
        steps, repeats = self.labels.shape
        shape = (repeats, self.classes, settings.shape[1], len(circuit.answers))
        repeat = np.arange(repeats)
        # Each class goes round by itself, so that even a rare one covers the settings evenly.
        next_setting = self.rng.integers(shape[2], size=repeats * self.classes)
        firsts = np.empty((steps, repeats), np.intp)
        cells = repeat * self.classes + self.labels
        for step, cell in enumerate(cells):
            firsts[step] = next_setting[cell]
            next_setting[cell] += shots
        table = settings.reshape(-1, circuit.parameters)
        table_start = repeat % len(settings) * shape[2]
        counts = np.zeros(np.prod(shape), np.uint32)
        for part in chunks(steps * shots, 8 * repeats * circuit.parameters, ANGLES_AT_ONCE):
            sample, shot = np.divmod(np.arange(part.start, part.stop), shots)
            setting = (firsts[sample] + shot[:, None]) % shape[2]
            angles = table.take(table_start + setting, axis=0)
            outcomes = self.measure(circuit, self.labels[sample], angles)
            bins = (cells[sample] * shape[2] + setting) * shape[3] + outcomes
            np.add.at(counts, bins.ravel(), np.uint32(1))
        return counts.reshape(shape)


class RecordedBatch(Batch):
    """Shots that were taken before: `tables` (repeats, classes, bases, outcomes)."""

    def __init__(self, tables: Array) -> None:
        self.labels = np.zeros((1, len(tables)), np.uint8)  # the whole record is one step
        self.shots = tables.sum(axis=(1, 2, 3), dtype=np.uint64)
        self._tables = tables

    def tally(self, circuit: Circuit, settings: Array, shots: int) -> Array:
        return self._tables
