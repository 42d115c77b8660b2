"""The `problem` settings: which states are to be told apart."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from qsd_flower.arrays import Array
from qsd_flower.components import CONF, Angle, Component, Spec, build
from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.quantum import coherent
from qsd_flower.quantum.ensemble import MAX_DIMENSION, MAX_STATES, Copies, Ensemble, checked_priors
from qsd_flower.quantum.ensemble_input import make_ensemble, read_ensemble


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a problem says. It may leave the `states` (classes, d, d) open."""

    labels: tuple[str, ...]
    priors: Array
    dimension: int
    states: Array | None


class Receiver(NamedTuple):
    """The usual way to measure these states, and its success."""

    title: str
    success: float


class Problem(Component, kw_only=True):
    priors: list[float | str] | None = None
    copies: Copies = 1

    @abstractmethod
    def one_copy(self) -> Ensemble:
        """The states, with their labels and priors."""

    def ensemble(self) -> Ensemble:
        return self.one_copy().copies(self.copies)

    def receiver(self) -> Receiver | None:
        return None

    def declaration(self) -> Declaration:
        known = self.ensemble()
        return Declaration(known.labels, known.priors, known.dimension, known.states)

    def self_contained(self) -> "Problem":
        """The same problem with no reference to a file, fit to store or send."""
        return self if self.copies == 1 else self._listed()

    def _listed(self) -> "Problem":
        return ListedStates(name="custom", states=self.ensemble().to_entries())


class Labels(Problem):
    """Whatever states a device prepares for these labels."""

    labels: list[str | int]
    dimension: Annotated[int, Meta(ge=2, le=MAX_DIMENSION)] = 2

    def one_copy(self) -> Ensemble:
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

    def one_copy(self) -> Ensemble:
        return make_ensemble(self.states, self.priors)


class EnsembleFile(Problem):
    file: str | None

    def one_copy(self) -> Ensemble:
        if self.file is None:
            raise InputError("problem.file: give the path of an ensemble file")
        return read_ensemble(Path(self.file).expanduser(), self.priors)

    def self_contained(self) -> Problem:
        return self._listed()


class TwoStates(Problem):
    """|0⟩ and RY(angle)|0⟩, which are `angle` apart on the Bloch sphere."""

    angle: Angle

    def one_copy(self) -> Ensemble:
        tilted = [np.cos(self.angle / 2), np.sin(self.angle / 2)]
        return make_ensemble({"A": [1, 0], "B": tilted}, self.priors)


class Psk(Problem):
    """`order` coherent states of one mean number of `photons`, with evenly spaced phases."""

    photons: Annotated[float, Meta(ge=1e-6, le=1000)]
    order: Annotated[int, Meta(ge=2, le=MAX_DIMENSION)]

    def one_copy(self) -> Ensemble:
        return self._with(self.photons)

    def ensemble(self) -> Ensemble:
        """Beam splitters gather the copies into one brighter state."""
        return self._with(self.photons * self.copies)

    def receiver(self) -> Receiver:
        photons, priors = self.photons * self.copies, self.one_copy().priors
        if self.order == 2:
            return Receiver("Homodyne", coherent.homodyne_success(photons, priors))
        return Receiver("Heterodyne", coherent.heterodyne_success(photons, priors))

    def self_contained(self) -> Problem:
        return self

    def _with(self, photons: float) -> Ensemble:
        kets = coherent.psk_kets(self.order, photons)
        return make_ensemble({f"P{k}": ket for k, ket in enumerate(kets)}, self.priors)


class GivenStates(Problem):
    """An `Ensemble` that has been read already."""

    given: Any

    def one_copy(self) -> Ensemble:
        return self.given if self.priors is None else make_ensemble(self.given, self.priors)


def load_problem(given: Any, settings: Mapping[str, Any], priors: Any = None) -> Problem:
    """A built-in problem's name, a file or states, with `settings` such as `problem.copies`."""
    is_named = isinstance(given, str | Path)
    is_name = is_named and str(given).isidentifier() and not Path(given).is_file()
    if is_name and (built_in := CONF / "problem" / f"{given}.yaml").is_file():
        spec = read_document(built_in)
        del spec["defaults"]
        return _changed(spec, settings, priors)
    own = (
        read_ensemble(Path(given).expanduser(), priors)
        if is_named
        else make_ensemble(given, priors)
    )
    return _changed(GivenStates(given=None).to_spec() | {"given": own}, settings)


def _changed(spec: Spec, settings: Mapping[str, Any], priors: Any = None) -> Problem:
    fields = {key.removeprefix("problem."): value for key, value in settings.items()}
    for field in fields.keys() - (spec.keys() - {"_target_", "given"}):
        raise InputError(f"unknown key problem.{field} for this problem")
    problem = build(spec | fields, Problem, "problem")
    return problem if priors is None else replace(problem, priors=priors)
