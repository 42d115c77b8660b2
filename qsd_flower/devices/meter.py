"""The one counter through which every shot passes."""

import logging
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.device import Device
from qsd_flower.devices.journal import Journal
from qsd_flower.devices.request import Request
from qsd_flower.errors import QsdError, Refusal, Waiting
from qsd_flower.quantum.circuit import Circuit

POLL_SECONDS = 0.5
log = logging.getLogger(__name__)


class Meter(ABC):
    """Takes one round's shots for n = labs × repeats columns, and counts them in `shots` (n,)."""

    def __init__(self, columns: int) -> None:
        self.shots = np.zeros(columns, np.uint64)
        self.allowance = float("inf")

    def measure(self, circuit: Circuit, labels: Array, angles: Array, among: Array | None) -> Array:
        """One shot at each of `angles` (m, n, parameters), of `labels` (1 or m, n) → (m, n).

        The n columns are all of them, or those `among` them.
        """
        rows, columns = angles.shape[:2]
        if rows * columns > self.allowance:
            raise Refusal("the run has used up the shots that this lab's node.toml allows")
        self.allowance -= rows * columns
        self.shots[slice(None) if among is None else among] += rows
        return self._shoot(circuit, labels, angles, among)

    @abstractmethod
    def _shoot(self, circuit: Circuit, labels: Array, angles: Array, among: Array | None) -> Array:
        """As `measure`."""


class DeviceMeter(Meter):
    """One lab's device, whose answers are checked."""

    def __init__(self, device: Device, repeats: int, rng: np.random.Generator) -> None:
        super().__init__(repeats)
        self.device, self.rng = device, rng

    def _shoot(self, circuit: Circuit, labels: Array, angles: Array, among: Array | None) -> Array:
        each = np.empty(angles.shape[:2], np.uint8)
        each[:] = labels
        flat_angles = angles.reshape(each.size, circuit.parameters)
        return self._take(circuit, each.ravel(), flat_angles).reshape(each.shape)

    def _take(self, circuit: Circuit, labels: Array, angles: Array) -> Array:
        outcomes = self.device.measure(circuit, labels, angles, self.rng)
        return self._checked(outcomes, circuit, len(labels))

    def _checked(self, outcomes: Any, circuit: Circuit, shots: int) -> Array:
        outcomes = np.asarray(outcomes)
        if not (
            outcomes.shape == (shots,)
            and outcomes.dtype.kind in "biu"
            and 0 <= outcomes.min() <= outcomes.max() < len(circuit.answers)
        ):
            raise QsdError(
                f"device {type(self.device).__name__} must return {shots} integers from 0 to "
                f"{len(circuit.answers) - 1}, one per shot; got {outcomes.dtype} of shape "
                f"{outcomes.shape}"
            )
        return outcomes.astype(np.min_scalar_type(len(circuit.answers) - 1), copy=False)


@dataclass(frozen=True)
class Station:
    """Where a lab's requests are made. One that `waits` asks again until it has an answer."""

    names: tuple[str, ...]
    place: str
    journal: Journal
    exchange: Path
    waits: bool


class BenchMeter(DeviceMeter):
    """For real shots. They are grouped by setting, and a request is made only once.

    Within a setting they come back in a random order, so that counts serve as well as shots.
    """

    def __init__(
        self, device: Device, repeats: int, rng: np.random.Generator, station: Station
    ) -> None:
        super().__init__(device, repeats, rng)
        self.station, self.calls = station, count(1)

    def _take(self, circuit: Circuit, labels: Array, angles: Array) -> Array:
        rows = np.column_stack([angles + 0.0, labels])
        settings, setting_of_shot, shots = np.unique(
            rows, axis=0, return_inverse=True, return_counts=True
        )
        station, (device_rng, order_rng) = self.station, self.rng.spawn(2)
        request = Request(
            circuit,
            settings[:, -1].astype(np.uint8),
            settings[:, :-1].astype(angles.dtype),
            shots,
            device_rng,
            station.names,
            f"{station.place}-{next(self.calls)}",
            station.journal,
            station.exchange,
        )
        if (taken := station.journal.outcomes(request.name)) is None:
            taken = self._checked(self._answer(request), circuit, len(labels))
            station.journal.keep_outcomes(request.name, taken)
        places = np.lexsort([order_rng.random(len(labels)), setting_of_shot.ravel()])
        outcomes = np.empty_like(taken)
        outcomes[places] = taken[np.lexsort([taken, np.arange(len(shots)).repeat(shots)])]
        return outcomes

    def _answer(self, request: Request) -> Array:
        told = ""
        while True:
            try:
                return self.device.take(request)
            except Waiting as waiting:
                if not self.station.waits:
                    raise
                if told != str(waiting):
                    log.warning(told := str(waiting))
                time.sleep(POLL_SECONDS)
