"""Noise channels, each on one qubit, and the noisy source of a lab's states."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.components import (
    Angle,
    Probability,
    Spec,
    check_per_client,
    convert,
    find_class,
    for_client,
)
from qsd_flower.errors import InputError
from qsd_flower.quantum.embedding import embed
from qsd_flower.quantum.paulis import PAULIS

IDENTITY, X, Y, Z = PAULIS


class Channel(ABC):
    """Acts on each data qubit after preparation, or on each measured qubit at readout."""

    strength_type: ClassVar[Any] = Probability
    at_readout: ClassVar[bool] = False

    @abstractmethod
    def kraus(self, strength: float) -> list[Array]:
        """The (2, 2) Kraus operators. Strength 0 means no noise."""

    def on_qudit(self, states: Array, strength: float) -> Array:
        """The noisy `states` (classes, d, d), where d is no power of two."""
        raise InputError(
            f"noise: {type(self).__name__} acts on qubits, and the states have dimension "
            f"{states.shape[-1]}; a qudit takes noise.p and readout error"
        )


class Depolarizing(Channel):
    """ρ → (1 − p) ρ + (p/3)(XρX + YρY + ZρZ)."""

    def kraus(self, strength: float) -> list[Array]:
        return [np.sqrt(1 - strength) * IDENTITY, *(np.sqrt(strength / 3) * PAULIS[1:])]

    def on_qudit(self, states: Array, strength: float) -> Array:
        """With probability p, one of the d² − 1 Weyl operators other than the identity."""
        size = states.shape[-1]
        mixed = strength * size**2 / (size**2 - 1)
        return (1 - mixed) * states + mixed * np.eye(size) / size


class AmplitudeDamping(Channel):
    """|1⟩ decays to |0⟩ with probability γ."""

    def kraus(self, strength: float) -> list[Array]:
        return [np.diag([1, np.sqrt(1 - strength)]), np.array([[0, np.sqrt(strength)], [0, 0]])]


class Dephasing(Channel):
    """ρ → (1 − q) ρ + q ZρZ."""

    def kraus(self, strength: float) -> list[Array]:
        return [np.sqrt(1 - strength) * IDENTITY, np.sqrt(strength) * Z]


class OverRotation(Channel):
    """The preparation overshoots by RY(ε)."""

    strength_type = Angle

    def kraus(self, strength: float) -> list[Array]:
        return [np.cos(strength / 2) * IDENTITY - 1j * np.sin(strength / 2) * Y]


class ReadoutError(Channel):
    """A measured bit flips with probability r."""

    at_readout = True

    def kraus(self, strength: float) -> list[Array]:
        return [np.sqrt(1 - strength) * IDENTITY, np.sqrt(strength) * X]


class Misread(Channel):
    """A measured `bit` is read as the other one."""

    at_readout = True
    bit: ClassVar[int]

    def kraus(self, strength: float) -> list[Array]:
        return misreading(strength * IDENTITY[self.bit].real)


class MisreadZero(Misread):
    bit = 0


class MisreadOne(Misread):
    bit = 1


def misreading(flips: Array) -> list[Array]:
    """The Kraus operators of a detector that misreads 0 and 1 with the chances `flips` (2,)."""
    up, down = np.sqrt(flips)
    return [np.diag(np.sqrt(1 - flips)), np.array([[0, 0], [up, 0]]), np.array([[0, down], [0, 0]])]


Strengths = tuple[tuple[type[Channel], float], ...]


def noise_of_clients(spec: Spec, clients: int) -> list[Strengths]:
    """Each client's active channels, from the `noise` settings."""
    targets = convert(spec.get("channels", {}), dict[str, str], "noise.channels")
    for key in spec.keys() - {"channels", *targets}:
        raise InputError(f"noise.{key}: no channel has this name; there are {', '.join(targets)}")
    channels = []
    for key, target in targets.items():
        kind = find_class(target, Channel, f"noise.channels.{key}")
        one = kind.strength_type
        strength: float | list[float] = convert(spec.get(key), one | list[one], f"noise.{key}")  # type: ignore[valid-type]
        check_per_client(strength, clients, f"noise.{key}")
        channels.append((kind, strength))
    return [
        tuple((kind, own) for kind, value in channels if (own := for_client(value, client)))
        for client in range(clients)
    ]


@dataclass(frozen=True, eq=False)
class Source:
    """What a simulated lab really prepares: `clean` (classes, d, d), then `noise`."""

    clean: Array
    noise: Strengths = ()

    @property
    def qubits(self) -> int:
        return self.clean.shape[-1].bit_length() - 1

    def kraus_sets(self, *, at_readout: bool) -> list[Array]:
        """One (operators, 2, 2) array for each channel, in the order in which they act.

        The two ways to misread act last and as one, so that neither undoes the other.
        """
        sets, flips = [], np.zeros(2)
        for kind, strength in (one for one in self.noise if one[0].at_readout == at_readout):
            if issubclass(kind, Misread):
                flips[kind.bit] += strength * (1 - flips[kind.bit])
            else:
                sets.append(kind().kraus(strength))
        sets += [misreading(flips)] if flips.any() else []
        return [np.array([one for one in kraus if np.any(one)], complex) for kraus in sets]

    @cached_property
    def states(self) -> Array:
        """The states after the preparation noise: (classes, d, d)."""
        states = self.clean
        for kraus in self.kraus_sets(at_readout=False):
            for qubit in range(self.qubits):
                above, below = np.eye(2 ** (self.qubits - 1 - qubit)), np.eye(2**qubit)
                lifted = np.kron(above, np.kron(kraus, below))[:, None]
                states = (lifted @ states @ dagger(lifted)).sum(axis=0)
        return states

    @cached_property
    def flip_probabilities(self) -> Array:
        """The chance that a measured 0, and a measured 1, is misread: (2,)."""
        confusion = np.eye(2)
        for kraus in self.kraus_sets(at_readout=True):
            confusion = (np.abs(kraus) ** 2).sum(axis=0) @ confusion
        return np.array([confusion[1, 0], confusion[0, 1]])


def make_source(states: Array, noise: Strengths) -> Source:
    """A qudit's own noise comes first, and then it is embedded in qubits."""
    if embed(states).shape == states.shape:
        return Source(states, noise)
    for kind, strength in noise:
        states = states if kind.at_readout else kind().on_qudit(states, strength)
    return Source(embed(states), tuple(one for one in noise if one[0].at_readout))
