"""The truth of a simulation. Only simulated labs and the evaluator hold it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, field

from qsd_flower.arrays import Array
from qsd_flower.components import Probability, Settings, Spec, build, check_per_client
from qsd_flower.errors import InputError
from qsd_flower.learning.protocol import Protocol
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.noise import Source, make_source, noise_of_clients
from qsd_flower.simulation.dataset import IMBALANCED, Dataset
from qsd_flower.simulation.faults import Faults
from qsd_flower.simulation.readout import Readout
from qsd_flower.streams import Streams

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Sigma = Annotated[float, Meta(ge=0, le=1000)]
Concentration = Annotated[float, Meta(ge=1e-4, le=1e6)]
Absence = Annotated[float, Meta(ge=0, lt=1)]
ANGLES_IN_CACHE = 1 << 15
MEMORY_AT_ONCE = 1 << 20


class Population(Settings):
    """How the labs' labels are drawn, and which labs are faulty or absent. It holds no state."""

    seed: Seed
    priors: list[Probability]
    sigma: Sigma | list[Sigma] = 0.0
    class_ratio: Probability | list[Probability] | None = None
    faults: Faults | None = None
    dirichlet: Concentration | None = None
    dataset: Spec = field(default_factory=IMBALANCED.to_spec)
    dropout: Absence = 0.0

    @cached_property
    def rule(self) -> Dataset:
        return build(self.dataset, Dataset, "dataset")

    def check(self, clients: int) -> None:
        check_per_client(self.sigma, clients, "sigma")
        check_per_client(self.class_ratio, clients, "class_ratio")
        if self.class_ratio is not None and self.dirichlet is not None:
            raise InputError("dirichlet and class_ratio each take the place of sigma; give one")

    def present(self, round_: int, labs: Array, repeats: int) -> Array:
        """Which of these simulated `labs` do not miss the round: (labs, repeats)."""
        uniform = Streams(self.seed, "dropout", round_, labs, repeats).draw(1)
        return uniform.reshape(len(labs), repeats) >= self.dropout


class Preparation(Settings):
    """What the labs prepare: the `states` (classes, d, d), then each lab's `noise`."""

    states: np.ndarray
    noise: Spec
    clients: int

    @cached_property
    def sources(self) -> list[Source]:
        """One per client. Clients with the same noise share one, and so share its caches."""
        noises = noise_of_clients(self.noise, self.clients)
        shared = {noise: make_source(self.states, noise) for noise in set(noises)}
        return [shared[noise] for noise in noises]


@dataclass(frozen=True, eq=False)
class UnlikeLabs:
    """For each kind of lab: its `states` (kinds, classes, d, d) and readout `flips` (kinds, 2)."""

    labels: tuple[str, ...]
    priors: Array
    states: Array
    flips: Array
    kind_of_lab: Array

    @cached_property
    def shares(self) -> Array:
        """Of the labs: (kinds,)."""
        return np.bincount(self.kind_of_lab) / len(self.kind_of_lab)

    @property
    def ensembles(self) -> list[Ensemble]:
        return [Ensemble(self.labels, self.priors, states) for states in self.states]


class World(Settings):
    """Success is scored on the noisy states, pooled or each lab's `own`, or on `noiseless` ones.

    Labels alone have no `preparation`. States that were not `declared` are only a default, which
    says nothing of a device that is not told them.
    """

    population: Population
    preparation: Preparation | None
    noiseless: bool = False
    declared: bool = True
    own: bool = False

    def unlike_labs(self, labels: tuple[str, ...]) -> UnlikeLabs | None:
        """None if all labs are scored on the same states and detector."""
        if self.preparation is None or self.noiseless:
            return None
        sources, size = self.preparation.sources, self.preparation.states.shape[-1]
        kinds = {source: kind for kind, source in enumerate(dict.fromkeys(sources))}
        states = np.array([source.states[:, :size, :size] for source in kinds])
        flips = np.array([source.flip_probabilities for source in kinds])
        if np.allclose(states, states[0], 0, 1e-12) and np.allclose(flips, flips[0], 0, 1e-12):
            return None
        kind_of_lab = np.array([kinds[source] for source in sources])
        return UnlikeLabs(labels, np.array(self.population.priors), states, flips, kind_of_lab)

    def scored_ensemble(self, labels: tuple[str, ...], samples_of_labs: Array) -> Ensemble | None:
        """When the labs' noisy states differ, their mean weighted by samples."""
        if self.preparation is None:
            return None
        states = self.preparation.states
        if not self.noiseless:
            weights, size = self._samples_by_source(samples_of_labs), states.shape[-1]
            states = np.average([source.states for source in weights], 0, list(weights.values()))
            states = states[:, :size, :size]
        return Ensemble(labels, np.array(self.population.priors), states)

    def ensemble_for_axis(self, protocol: Protocol) -> Ensemble | None:
        """Whose Helstrom axis is shown: the pooled states', or with `own` the first lab's."""
        return self.scored_ensemble(
            protocol.labels, weights_of_labs(protocol, 0 if self.own else None)
        )

    def readout(self, dimension: int, samples_of_labs: Array) -> Readout | None:
        """The labs' detectors, if they misread and that is scored."""
        weights = {} if self.noiseless else self._samples_by_source(samples_of_labs)
        flips, total = [source.flip_probabilities for source in weights], sum(weights.values())
        if not np.any(flips):
            return None
        states = [one.states[:, :dimension, :dimension] * n / total for one, n in weights.items()]
        return Readout(np.array(self.population.priors), flips, states)

    def _samples_by_source(self, samples_of_labs: Array) -> dict[Source, int]:
        weights: dict[Source, int] = {}
        sources = self.preparation.sources if self.preparation else []
        for source, samples in zip(sources, samples_of_labs.tolist(), strict=False):
            if samples:
                weights[source] = weights.get(source, 0) + samples
        return weights


def weights_of_labs(protocol: Protocol, only: int | None = None) -> Array:
    """What each lab counts for in pooled states: its samples, unless `only` one counts."""
    return protocol.samples_of_labs if only is None else 1 * (np.arange(protocol.clients) == only)


def blocks_of_labs(protocol: Protocol, population: Population) -> list[Array]:
    """Groups of labs with the same samples and fault, each small enough for the CPU's cache."""
    alike: dict[tuple[int, bool], list[int]] = {}
    faulty = population.faults.labs if population.faults else 0
    for lab, samples in enumerate(protocol.samples_of_labs.tolist()):
        alike.setdefault((samples, lab < faulty), []).append(lab)
    angles = protocol.repeats * protocol.circuit.parameters
    memory = sum(one.size for one in protocol.learner.fresh_memory(protocol.task, 1).values())
    size = max(1, min(ANGLES_IN_CACHE // angles, MEMORY_AT_ONCE // max(memory, 1)))
    return [
        np.array(labs[first : first + size])
        for labs in alike.values()
        for first in range(0, len(labs), size)
    ]
