"""The one counter through which every shot passes."""

from abc import ABC, abstractmethod

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.device import Device
from qsd_flower.errors import QsdError, Refusal
from qsd_flower.quantum.circuit import Circuit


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
        flat_angles = angles.reshape(-1, circuit.parameters)
        outcomes = np.asarray(self.device.measure(circuit, each.ravel(), flat_angles, self.rng))
        if not (
            outcomes.shape == (each.size,)
            and outcomes.dtype.kind in "biu"
            and 0 <= outcomes.min() <= outcomes.max() < len(circuit.answers)
        ):
            raise QsdError(
                f"device {type(self.device).__name__} must return {each.size} integers from 0 to "
                f"{len(circuit.answers) - 1}, one per shot; got {outcomes.dtype} of shape "
                f"{outcomes.shape}"
            )
        return outcomes.astype(np.uint8, copy=False).reshape(each.shape)
