"""The device protocol: measure these labelled copies at these settings."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Component
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.noise import Source


class Device(Component):
    """Each lab has its own instance. Only `measure` is required."""

    def check(self, circuit: Circuit, clients: int) -> None:
        """Raise `InputError` if the run cannot work. Called before any lab starts."""

    def open(self, source: Source, client: int) -> None:
        """Called before the lab's first shot. A simulator takes its states from `source`."""

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        """For each i, prepare class `labels[i]`, run the circuit at `angles[i]` and measure once.

        `labels` is (shots,) and `angles` is (shots, parameters). Returns (shots,) integers whose
        bit j is the result on qubit `circuit.measured[j]`.
        """
        raise NotImplementedError


class SimulatedDevice(Device):
    """A device that prepares the problem's states itself."""

    def open(self, source: Source, client: int) -> None:
        self.source = source
        self.client = client


class GivenDevice(Device):
    """Stands in a stored config for devices that were passed as Python objects."""

    def check(self, circuit: Circuit, clients: int) -> None:
        raise InputError(f"device {self.name} was a Python object; name a device, as in device=aer")
