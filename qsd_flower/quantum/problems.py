"""The `problem` settings: which states are to be told apart."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Angle, Component
from qsd_flower.errors import InputError
from qsd_flower.quantum.ensemble import MAX_DIMENSION, MAX_STATES, Ensemble, checked_priors
from qsd_flower.quantum.ensemble_input import make_ensemble, read_ensemble


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a problem says. It may leave the `states` (classes, d, d) open."""

    labels: tuple[str, ...]
    priors: Array
    dimension: int
    states: Array | None


class Problem(Component, kw_only=True):
    priors: list[float | str] | None = None

    @abstractmethod
    def ensemble(self) -> Ensemble:
        """The states, with their labels and priors."""

    def declaration(self) -> Declaration:
        known = self.ensemble()
        return Declaration(known.labels, known.priors, known.dimension, known.states)

    def self_contained(self) -> "Problem":
        """The same problem with no reference to a file, fit to store or send."""
        return self


class Labels(Problem):
    """Whatever states a device prepares for these labels."""

    labels: list[str | int]
    dimension: Annotated[int, Meta(ge=2, le=MAX_DIMENSION)] = 2

    def ensemble(self) -> Ensemble:
        raise InputError("problem: these are labels with no states; give states, as problem.file")

    def declaration(self) -> Declaration:
        labels = tuple(map(str, self.labels))
        if not 2 <= len(labels) <= MAX_STATES or len(set(labels)) < len(labels):
            raise InputError(
                f"problem.labels: expected 2 to {MAX_STATES} distinct labels, as in [a,b], got "
                f"{self.labels!r:.60}"
            )
        priors = checked_priors(self.priors or [None] * len(labels), labels)
        return Declaration(labels, priors, self.dimension, None)


class ListedStates(Problem):
    """States written out, as in an ensemble file."""

    states: list[dict[str, Any]]

    def ensemble(self) -> Ensemble:
        return make_ensemble(self.states, self.priors)


class EnsembleFile(Problem):
    file: str | None

    def ensemble(self) -> Ensemble:
        if self.file is None:
            raise InputError("problem.file: give the path of an ensemble file")
        return read_ensemble(Path(self.file).expanduser(), self.priors)

    def self_contained(self) -> Problem:
        return ListedStates(name="custom", states=self.ensemble().to_entries())


class TwoStates(Problem):
    """|0⟩ and RY(angle)|0⟩, which are `angle` apart on the Bloch sphere."""

    angle: Angle

    def ensemble(self) -> Ensemble:
        tilted = [np.cos(self.angle / 2), np.sin(self.angle / 2)]
        return make_ensemble({"A": [1, 0], "B": tilted}, self.priors)
