"""`device=numpy`: shots drawn by the Born rule, for one lab or for a block of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import ClassVar

import msgspec
import numpy as np

from qsd_flower.arrays import Array, chunks, draw_categories
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.devices.meter import Meter
from qsd_flower.devices.sampling import misread, mixture_of
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.noise import Source
from qsd_flower.quantum.reach import THREE_ANGLES, sinusoid
from qsd_flower.streams import Streams

AMPLITUDES_IN_CACHE = 1 << 16
Uniform = Callable[[str], Array]  # for a purpose, one random number per shot


class NumpyDevice(SimulatedDevice):
    """Works in single precision, whose 1e-7 is far below any shot noise."""

    exact: ClassVar[bool] = True
    costs_shots: ClassVar[bool] = False

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        def uniform(_purpose: str) -> Array:
            return rng.random(len(labels), np.float32)

        source = self.source
        return sample((source,), source.flip_probabilities, circuit, labels, angles, uniform)


class Sources:
    """The sources of a block of labs, one per lab."""

    def __init__(self, of_labs: Sequence[Source]) -> None:
        places: dict[Source, int] = defaultdict(lambda: len(places))
        self.place_of_lab = np.array([places[source] for source in of_labs])
        self.distinct = tuple(places)
        self.flips = np.array([source.flip_probabilities for source in places]).T


class BlockMeter(Meter):
    """`device=numpy` at several labs at once. Each gets the shots that it would get alone."""

    def __init__(
        self,
        sources: Sources,
        present: Array | slice,
        repeats: int,
        streams: Callable[[str], Streams],
    ) -> None:
        places = sources.place_of_lab[present]
        super().__init__(len(places) * repeats)
        self.sources, self.streams = sources, cache(streams)
        self.places = places.repeat(repeats) if len(sources.distinct) > 1 else None

    def _shoot(self, circuit: Circuit, labels: Array, angles: Array, among: Array | None) -> Array:
        sources, flips = self.sources.distinct, self.sources.flips
        if self.places is not None:
            places = self.places if among is None else self.places[among]
            labels, flips = places * len(sources[0].clean) + labels, flips[:, places]

        def uniform(purpose: str) -> Array:
            return self.streams(purpose).draw(len(angles), among)

        return sample(sources, flips, circuit, labels, angles, uniform)


def sample(
    sources: tuple[Source, ...],
    flips: Array,
    circuit: Circuit,
    kinds: Array,
    angles: Array,
    uniform: Uniform,
) -> Array:
    """One shot at each of `angles` (..., parameters), on copies of these `kinds` → (...)."""
    shoot = _on_sinusoids if circuit.parameters == 1 else _on_kets
    outcomes = shoot(sources, circuit, kinds.astype(np.intp), angles, uniform)
    return misread(outcomes, circuit, flips, lambda bit: uniform(f"readout {bit}"))


def _on_kets(
    sources: tuple[Source, ...], circuit: Circuit, kinds: Array, angles: Array, uniform: Uniform
) -> Array:
    """Evolves one ket per shot."""
    mixture = mixture_of(sources, circuit.qubits, real=circuit.is_real)
    table = mixture.kets.astype(np.float32 if circuit.is_real else np.complex64)
    shape, numbers = angles.shape[:-1], uniform("outcome").ravel()
    columns = np.broadcast_to(mixture.draw(kinds, partial(uniform, "mixture")), shape).ravel()
    angles = angles.reshape(-1, circuit.parameters)
    outcomes = np.empty(len(angles), np.uint8)
    for part in chunks(len(angles), len(table), AMPLITUDES_IN_CACHE):
        kets = circuit.evolve(table.take(columns[part], axis=1), angles[part])[:-1]
        cumulative = kets**2 if circuit.is_real else kets.real**2 + kets.imag**2
        for row in range(1, len(cumulative)):
            cumulative[row] += cumulative[row - 1]
        found = draw_categories(cumulative, numbers[part])
        outcomes[part] = circuit.outcome_of_basis_state.take(found)
    return outcomes.reshape(shape)


def _on_sinusoids(
    sources: tuple[Source, ...], circuit: Circuit, kinds: Array, angles: Array, uniform: Uniform
) -> Array:
    """With one angle, each cumulative probability is a + b cos(θ − φ): no ket is needed."""
    theta = angles[..., 0].astype(np.float32, copy=False)
    cumulative = (
        middle.take(kinds) + swing.take(kinds) * np.cos(theta - phase.take(kinds))
        for middle, swing, phase in _sinusoids(sources, circuit)
    )
    return draw_categories(cumulative, uniform("outcome"))


@lru_cache(maxsize=256)
def _sinusoids(sources: tuple[Source, ...], circuit: Circuit) -> list[tuple[Array, ...]]:
    """(a, b, φ), each of shape (kinds,), for each outcome but the last."""
    outcomes = len(circuit.answers)
    effects = msgspec.structs.replace(circuit, answers=tuple(range(outcomes)))
    below = effects.povm(THREE_ANGLES, outcomes).cumsum(axis=1)[:, :-1]
    values = [np.einsum("toij,kji->tok", below, source.states).real for source in sources]
    return list(zip(*np.array(sinusoid(np.concatenate(values, axis=-1)), np.float32), strict=True))
