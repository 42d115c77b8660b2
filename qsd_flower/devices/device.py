"""What a device is: it measures these labelled copies at these settings."""

import copy
from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Component
from qsd_flower.devices.request import Request
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.noise import Source


class Device(Component):
    """Only `measure` is required.

    The shots of a device that `costs_shots` are grouped, and kept until the server has them.
    With one that `is_queued`, each request is a job that somebody waits for.
    """

    costs_shots: ClassVar[bool] = True
    is_queued: ClassVar[bool] = False

    @property
    def is_exact(self) -> bool:
        """Whether shots follow the Born rule on the source's states. No subclass inherits this."""
        return vars(type(self)).get("exact", False)

    @property
    def jobs_per_request(self) -> int:
        return 1

    def check(self, circuit: Circuit, clients: int) -> None:
        """Raise `InputError` if the run cannot work. Called before any lab starts."""

    def open(self, client: int) -> None:
        """Called before lab `client` takes its first shot."""

    @abstractmethod
    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        """For each i, prepare class `labels[i]`, run the circuit at `angles[i]` and measure once.

        `labels` is (shots,) and `angles` is (shots, parameters). Returns (shots,) integers whose
        bit j is the result on qubit `circuit.measured[j]`.
        """

    def take(self, request: Request) -> Array:
        """As `measure`, for `request.each_shot()`. It may raise `Waiting`, and be asked again."""
        return self.measure(request.circuit, *request.each_shot(), request.rng)


class SimulatedDevice(Device):
    """A device that prepares the problem's states itself, and so must be told them."""

    def with_source(self, source: Source) -> Self:
        """A lab's own copy, which prepares the states of `source`."""
        own = copy.copy(self)
        vars(own).update(vars(self), source=source)
        return own

    @property
    def source(self) -> Source:
        return vars(self)["source"]


class GivenDevice(Device):
    """Stands in a stored config for devices that were passed as Python objects."""

    def check(self, circuit: Circuit, clients: int) -> None:
        raise self._absent()

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        raise self._absent()

    def _absent(self) -> InputError:
        return InputError(
            f"device {self.name} was a Python object; name a device, as in device=aer"
        )
