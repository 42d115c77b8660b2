"""Exact success behind simulated detectors that misread."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.objectives.objective import confusion_of
from qsd_flower.quantum.optimum import nearest_isometry, success_probability
from qsd_flower.quantum.synthesis.exact import isometry_circuit

LEAST_PART = 1e-3  # a lighter part of a POVM element is not worth an outcome that can be misread


@dataclass(frozen=True, eq=False)
class Readout:
    """For each group of labs: its `flips` (2,), and `states` (classes, d, d) times its share."""

    priors: Array
    flips: list[Array]
    states: list[Array]

    def rewards(self, answers: tuple[int, ...]) -> Array:
        """R (outcomes, d, d), such that outcomes with the effects F have the success Σ Tr(F R)."""
        return _rewards(self, answers)

    def chances(self, circuit: Circuit) -> Array:
        """Of reading each outcome of a circuit with no parameters: (classes, outcomes)."""
        effects = circuit.outcome_effects(self.states[0].shape[-1])
        parts = [
            np.einsum("oij,kji->ko", effects, states).real @ misreadings(flips, len(effects))
            for flips, states in zip(self.flips, self.states, strict=True)
        ]
        return np.sum(parts, axis=0)

    def confusion(self, effects: Array, answers: tuple[int, ...], count: int) -> Array:
        """Of outcomes with `effects` (..., outcomes, d, d), read as `answers` of `count` kinds."""
        meanings = np.eye(count)[list(answers)]
        parts = [
            confusion_of(effects, states) @ misreadings(flips, len(answers)) @ meanings
            for flips, states in zip(self.flips, self.states, strict=True)
        ]
        return np.sum(parts, axis=0)

    def povm_success(self, povm: Array) -> float:
        """That of `circuit_for(povm)`, which need not be synthesised for it."""
        ((_, effects, answers),) = naimark_outcomes(povm[None])
        return float(success_probability(effects[0], self.rewards(answers)))


def by_outcome(circuit: Circuit) -> Circuit:
    """The same circuit, with each outcome as an answer of its own."""
    return msgspec.structs.replace(circuit, answers=tuple(range(len(circuit.answers))))


def circuit_for(povm: Array) -> Circuit:
    """Naimark's circuit for `povm` (classes, d, d)."""
    ((_, rows, answers),) = _parts(povm[None])
    return isometry_circuit(rows[0], answers)


def naimark_outcomes(povms: Array) -> Iterator[tuple[Array, Array, tuple[int, ...]]]:
    """The outcomes of each `circuit_for`, by form: places (n,), effects (n, o, d, d), answers."""
    for places, rows, answers in _parts(povms):
        spare = 2 ** qubits_for(len(answers)) - len(answers)
        padded = np.pad(rows, ((0, 0), (0, spare), (0, 0)))
        effects = padded.conj()[..., None] * padded[..., None, :]
        yield places, effects, (*answers.tolist(), *[0] * spare)


def _parts(povms: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For POVMs of like ranks: places, isometries (n, outcomes, d) of rank-one parts, answers."""
    values, vectors = np.linalg.eigh(povms)
    rows = np.sqrt(values.clip(0))[..., None] * dagger(vectors)
    forms, form_of = np.unique(values > LEAST_PART, axis=0, return_inverse=True)
    for index, form in enumerate(forms):
        places = np.flatnonzero(form_of == index)
        yield places, nearest_isometry(rows[places][:, form]), np.nonzero(form)[0]


@lru_cache(maxsize=64)
def _rewards(readout: Readout, answers: tuple[int, ...]) -> Array:
    weights, classes = readout.priors[list(answers), None, None], list(answers)
    parts = [
        np.tensordot(misreadings(flips, len(answers)), weights * states[classes], 1)
        for flips, states in zip(readout.flips, readout.states, strict=True)
    ]
    return np.sum(parts, axis=0)


def misreadings(flips: Array, outcomes: int) -> Array:
    """[i, j] is the chance of reading j for i: `flips` (..., 2) → (..., outcomes, outcomes)."""
    flip = flips[..., None]
    one = np.where(np.eye(2, dtype=bool), 1 - flip, flip)
    bits = np.arange(outcomes) >> np.arange(qubits_for(outcomes))[:, None] & 1
    return one[..., bits[:, :, None], bits[:, None]].prod(axis=-3)
