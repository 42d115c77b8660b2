"""Exact success behind simulated detectors that misread."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.detector import joint_confusion
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.objectives.objective import confusion_of
from qsd_flower.quantum.optimum import nearest_isometry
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
            np.einsum("oij,kji->ko", effects, states).real @ _confusion(flips, len(effects))
            for flips, states in zip(self.flips, self.states, strict=True)
        ]
        return np.sum(parts, axis=0)

    def confusion(self, effects: Array, answers: tuple[int, ...], count: int) -> Array:
        """Of outcomes with `effects` (..., outcomes, d, d), read as `answers` of `count` kinds."""
        meanings = np.eye(count)[list(answers)]
        parts = [
            confusion_of(effects, states) @ _confusion(flips, len(answers)) @ meanings
            for flips, states in zip(self.flips, self.states, strict=True)
        ]
        return np.sum(parts, axis=0)

    def povm_confusion(self, povm: Array) -> Array:
        """That of `circuit_for(povm)`: (classes, answers)."""
        rows, answers = _parts(povm)
        spare = 2 ** qubits_for(len(answers)) - len(answers)
        rows = np.pad(rows, ((0, spare), (0, 0)))
        effects = rows.conj()[:, :, None] * rows[:, None]
        return self.confusion(effects, tuple(np.pad(answers, (0, spare)).tolist()), len(povm))

    def povm_success(self, povm: Array) -> float:
        """That of `circuit_for(povm)`, which need not be synthesised for it."""
        rows, answers = _parts(povm)
        padded = np.pad(answers, (0, 2 ** qubits_for(len(answers)) - len(answers)))
        rewards = self.rewards(tuple(padded.tolist()))[: len(rows)]
        return float(np.einsum("oi,oij,oj->", rows, rewards, rows.conj()).real)


def by_outcome(circuit: Circuit) -> Circuit:
    """The same circuit, with each outcome as an answer of its own."""
    return msgspec.structs.replace(circuit, answers=tuple(range(len(circuit.answers))))


def circuit_for(povm: Array) -> Circuit:
    """Naimark's circuit for `povm` (classes, d, d)."""
    return isometry_circuit(*_parts(povm))


def _parts(povm: Array) -> tuple[Array, Array]:
    """The isometry (outcomes, d) of its rank-one parts, and their answers."""
    values, vectors = np.linalg.eigh(povm)
    answers, parts = np.nonzero(values > LEAST_PART)
    rows = np.sqrt(values[answers, parts, None]) * vectors[answers, :, parts].conj()
    return nearest_isometry(rows), answers


@lru_cache(maxsize=64)
def _rewards(readout: Readout, answers: tuple[int, ...]) -> Array:
    weights, classes = readout.priors[list(answers), None, None], list(answers)
    parts = [
        np.tensordot(_confusion(flips, len(answers)), weights * states[classes], 1)
        for flips, states in zip(readout.flips, readout.states, strict=True)
    ]
    return np.sum(parts, axis=0)


def _confusion(flips: Array, outcomes: int) -> Array:
    one = np.array([[1 - flips[0], flips[0]], [flips[1], 1 - flips[1]]])
    return joint_confusion([one] * qubits_for(outcomes))
