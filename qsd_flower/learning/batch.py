"""One round at a block of labs: their samples, and the only way for a learner to measure them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.streams import Streams

ANGLES_AT_ONCE = 1 << 22
Measure = Callable[[Circuit, Array, Array, Array | None], Array]  # as `Meter.measure`

# A batch holds no reference to the device, through which a learner could read the true states.
_measure: ContextVar[Measure] = ContextVar("measure")


@contextmanager
def measuring(measure: Measure) -> Iterator[None]:
    """In here, a batch takes its shots through `measure`."""
    token = _measure.set(measure)
    try:
        yield
    finally:
        _measure.reset(token)


class Batch:
    """`labels` (steps, labs, repeats) are the classes of the samples of round `round`."""

    def __init__(self, labels: Array, classes: int, round_: int, streams: Streams) -> None:
        self.labels, self.classes, self.round, self._streams = labels, classes, round_, streams
        self.steps, self.labs, self.repeats = labels.shape

    def random(self, *shape: int) -> Array:
        """The learner's own randomness, uniform in [0, 1): (labs, repeats, *shape)."""
        return self._streams.draw(prod(shape)).T.reshape(self.labs, self.repeats, *shape)

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, among: Array | None = None
    ) -> Array:
        """One shot at each of `angles` (m, labs, repeats, parameters) → (m, labs, repeats).

        `labels` is (labs, repeats) or (m, labs, repeats). To measure only in some places, list
        them `among` the flattened labs × repeats, and put that one axis in place of the two.
        """
        columns = self.labs * self.repeats if among is None else len(among)
        if angles.size != len(angles) * columns * circuit.parameters:
            places = f"{self.labs}, {self.repeats}" if among is None else columns
            raise ValueError(
                f"angles must have shape (m, {places}, {circuit.parameters}), got {angles.shape}"
            )
        flat = angles.reshape(len(angles), columns, circuit.parameters)
        outcomes = _measure.get()(circuit, labels.reshape(-1, columns), flat, among)
        return outcomes.reshape(angles.shape[:-1])

    def tally(
        self, circuit: Circuit, settings: Array, shots: int, *, private: bool = False
    ) -> Array:
        """Spend `shots` on each sample, going round `settings` (1 or repeats, s, parameters).

        Returns how often each outcome came: (labs, repeats, classes, s, outcomes). If `private`,
        no sample's settings depend on any label, so replacing it moves only its own shots.
        """
        columns, count, outcomes = self.labs * self.repeats, settings.shape[1], len(circuit.answers)
        labels = self.labels.reshape(self.steps, columns)
        cells = np.arange(columns) * self.classes + labels
        firsts = self._first_settings(cells, count, shots, private)
        table = settings.reshape(-1, circuit.parameters)
        table_start = np.tile(np.arange(len(settings)) * count, columns // len(settings))
        counts = np.zeros(columns * self.classes * count * outcomes, np.uint32)
        for part in chunks(self.steps * shots, 8 * columns * circuit.parameters, ANGLES_AT_ONCE):
            sample, shot = np.divmod(np.arange(part.start, part.stop), shots)
            setting = firsts[sample] + shot[:, None]
            setting -= setting // count * count  # far quicker than %
            seen = self.measure(circuit, labels[sample], table.take(table_start + setting, axis=0))
            bins = (cells[sample] * count + setting) * outcomes + seen
            np.add.at(counts, bins.ravel(), np.uint32(1))
        return counts.reshape(self.labs, self.repeats, self.classes, count, outcomes)

    def _first_settings(self, cells: Array, count: int, shots: int, private: bool) -> Array:
        """Where each sample starts, given its column × classes + class: (steps, 1 or columns).

        Unless `private`, each class goes round by itself, so that even a rare one covers them.
        """
        if shots % count == 0:
            return np.zeros((self.steps, 1), np.intp)
        if private:
            start = (self.random().ravel() * count).astype(np.intp)
            return start + shots * np.arange(self.steps)[:, None]
        next_setting = (self.random(self.classes).ravel() * count).astype(np.intp)
        firsts = np.empty_like(cells)
        for step, cell in enumerate(cells):
            firsts[step] = next_setting[cell]
            next_setting[cell] += shots
        return firsts


def class_counts(labels: Array, classes: int) -> Array:
    """(samples, ...) → (classes, ...)."""
    return np.array([(labels == label).sum(axis=0, dtype=np.uint32) for label in range(classes)])
