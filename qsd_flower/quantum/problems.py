"""The `problem` settings: which states are to be told apart."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.components import Angle, Component
from qsd_flower.errors import InputError
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.ensemble_input import make_ensemble, read_ensemble


class Problem(Component, kw_only=True):
    priors: list[float | str] | None = None

    @abstractmethod
    def ensemble(self) -> Ensemble:
        """The states, with their labels and priors."""

    def self_contained(self) -> "Problem":
        """The same problem with no reference to a file, fit to store or send."""
        return self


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
