"""The projector behind a quarter-wave plate, a half-wave plate and a polariser."""

from itertools import product
from typing import Literal

import msgspec
import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.bloch import bloch_vector

Unit = Literal["degrees", "radians"]


class Plates(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The light meets the plate `first`, then the other, then a polariser that passes `port`.

    An angle is that of `axis` from H, and grows towards the state `towards`.
    """

    first: Literal["qwp", "hwp"] = "qwp"
    port: Literal["H", "V"] = "H"
    axis: Literal["fast", "slow"] = "fast"
    towards: Literal["D", "A"] = "D"
    unit: Unit | None = None

    def ket(self, *, hwp: float | None = None, qwp: float | None = None) -> Array:
        """The state that passes, U†|port⟩, for angles in radians. None is no plate."""
        half, quarter = self._jones(hwp, np.pi), self._jones(qwp, np.pi / 2)
        unitary = half @ quarter if self.first == "qwp" else quarter @ half
        return dagger(unitary)[:, "HV".index(self.port)]

    def angles_for(self, ket: Array) -> tuple[float, float]:
        """The (QWP, HWP) angles in radians at which `ket` passes.

        The QWP lies along the polarisation ellipse, which it flattens; the HWP does the turning.
        The conventions only change signs and quarter turns, so those are tried in turn.
        """
        x, y, z = bloch_vector(np.outer(ket, ket.conj()))
        azimuth, ellipticity = np.arctan2(x, z) / 2, np.arctan2(y, np.hypot(x, z)) / 2
        options = []
        for tilt, opening, port in product(
            (azimuth, -azimuth), (ellipticity, -ellipticity), (0, np.pi / 2)
        ):
            qwp = tilt if self.first == "qwp" else opening + port
            options.append((qwp % np.pi, (tilt + opening + port) / 2 % (np.pi / 2)))
        return max(options, key=lambda own: abs(np.vdot(self.ket(qwp=own[0], hwp=own[1]), ket)))

    def describe(self, unit: Unit) -> str:
        order = "QWP, HWP" if self.first == "qwp" else "HWP, QWP"
        ket = self.ket(hwp=0, qwp=np.pi / 4)
        sign = "+" if (ket[0].conj() * ket[1]).imag > 0 else "-"
        return (
            f"{order}, then a polariser at {self.port}; {self.axis} axes in {unit} from H towards "
            f"{self.towards}; QWP at 45 degrees with HWP at 0 passes |0> {sign} i|1>"
        )

    def _jones(self, angle: float | None, retardance: float) -> Array:
        """|a⟩⟨a| + e^{iδ}(1 − |a⟩⟨a|) for the fast axis a."""
        if angle is None:
            return np.eye(2, dtype=complex)
        axis = np.array([np.cos(angle), np.sin(angle if self.towards == "D" else -angle)])
        along = np.outer(axis, axis)
        phase = np.exp(1j * (retardance if self.axis == "fast" else -retardance))
        return along + phase * (np.eye(2) - along)
