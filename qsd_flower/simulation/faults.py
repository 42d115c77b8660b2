"""What can be wrong at a simulated lab."""

from typing import Annotated, Literal

from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Angle, Settings
from qsd_flower.learning.batch import Measure
from qsd_flower.quantum.circuit import Circuit


class Faults(Settings):
    """The first `labs` labs shift their labels by one class, or add `offset` to every angle."""

    labs: Annotated[int, Meta(ge=0)]
    kind: Literal["flipped_labels", "miscalibrated"]
    offset: Angle

    def corrupt(self, labels: Array, classes: int, measure: Measure) -> tuple[Array, Measure]:
        """The labels that a faulty lab believes, and what happens when it measures."""

        def mislabelled(
            circuit: Circuit, labels: Array, angles: Array, among: Array | None
        ) -> Array:
            return measure(circuit, (labels + (classes - 1)) % classes, angles, among)

        def turned(circuit: Circuit, labels: Array, angles: Array, among: Array | None) -> Array:
            return measure(circuit, labels, angles + self.offset, among)

        if self.kind == "flipped_labels":
            return (labels + 1) % classes, mislabelled
        return labels, turned
