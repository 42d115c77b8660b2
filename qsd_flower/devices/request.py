"""Shots that a lab is asked to take, grouped as a bench takes them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.journal import Journal
from qsd_flower.quantum.circuit import Circuit


@dataclass(frozen=True, eq=False)
class Request:
    """Setting i is `shots[i]` copies of class `labels[i]`, measured at `angles[i]`.

    Settings with the same angles stand together. `names` are the classes' labels, `place` says
    which lab, round and call this is, and `exchange` is the lab's folder for files.
    A device may keep notes in the `journal`, under names that begin with this request's `name`.
    """

    circuit: Circuit
    labels: Array
    angles: Array
    shots: Array
    rng: np.random.Generator
    names: tuple[str, ...] = ()
    place: str = ""
    journal: Journal = Journal()  # noqa: RUF009 (it is frozen)
    exchange: Path = Path("exchange")

    @cached_property
    def name(self) -> str:
        """The same after a restart, and different for any other request."""
        content = b"".join(part.tobytes() for part in (self.labels, self.angles, self.shots))
        digest = hashlib.sha256(repr(self.circuit).encode() + content).hexdigest()
        return f"{self.place}-{digest[:8]}"

    def each_shot(self) -> tuple[Array, Array]:
        """The labels (shots,) and the angles (shots, parameters), setting by setting."""
        return self.labels.repeat(self.shots), self.angles.repeat(self.shots, axis=0)
