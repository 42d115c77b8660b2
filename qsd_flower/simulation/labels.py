"""The labels of a block of labs, round by round."""

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from qsd_flower.arrays import Array, draw_categories, keyed_rng
from qsd_flower.components import for_client
from qsd_flower.errors import InputError
from qsd_flower.learning.protocol import steps_in_round
from qsd_flower.simulation.dataset import IMBALANCED, Lab
from qsd_flower.simulation.world import Population
from qsd_flower.streams import Streams

LABELS_KEPT = 1 << 18
_in_use: "WeakValueDictionary[tuple[object, ...], Datasets]" = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Datasets:
    """An independent dataset of `samples` for each of `labs` in each repeat."""

    population: Population
    labs: Array
    samples: int
    per_round: int
    repeats: int
    _latest: dict[int, Array] = field(default_factory=dict, init=False)

    def shared(self) -> "Datasets":
        """An equal one that is in use, so that labs and an evaluator in one process draw once."""
        if self.population.dataset != IMBALANCED.to_spec():  # a user's rule may have been edited
            return self
        drawn = msgspec.msgpack.encode(self.population), tuple(self.labs.tolist())
        return _in_use.setdefault((*drawn, self.samples, self.per_round, self.repeats), self)

    def labels(self, round_: int, present: Array | slice = slice(None)) -> Array:
        """The classes of this round's samples at the labs `present`: (steps, labs, repeats)."""
        is_whole = isinstance(present, slice) and present == slice(None)
        if is_whole and (kept := self._latest.pop(round_, None)) is not None:
            return kept
        labels = self._draw(round_, present)
        self._latest.clear()
        if is_whole and labels.size <= LABELS_KEPT:
            self._latest[round_] = labels.copy()
        return labels

    def _draw(self, round_: int, present: Array | slice) -> Array:
        steps = int(steps_in_round(self.samples, self.per_round, round_))
        labs, first = self.labs[present], (round_ - 1) * self.per_round
        if not steps:
            return np.zeros((0, len(labs), self.repeats), np.uint8)
        if self._fixed_labels is not None:
            return self._fixed_labels[first : first + steps, present]
        streams = Streams(self.population.seed, "labels", round_, labs, self.repeats)
        shares = self._cumulative_shares[:, present].reshape(-1, len(labs) * self.repeats)
        parts = [draw_categories(shares, uniform) for uniform in streams.in_parts(steps)]
        return np.concatenate(parts).reshape(steps, len(labs), self.repeats)

    @cached_property
    def _cumulative_shares(self) -> Array:
        """(classes - 1, labs, repeats)."""
        dataset, shape = self.population.rule, (self.repeats, len(self.population.priors))
        drawn = [np.asarray(dataset.shares(*self._at(lab, "shares"))) for lab in self.labs.tolist()]
        if all(one.shape in (shape, shape[1:]) for one in drawn):
            shares = np.array([np.broadcast_to(one, shape).T for one in drawn], float).swapaxes(
                0, 1
            )
            cumulative = shares.cumsum(axis=0, out=np.empty(shares.shape))
            if (shares >= 0).all() and (0 < cumulative[-1].min() <= cumulative.max() < np.inf):
                return (cumulative[:-1] / cumulative[-1]).astype(np.float32)
        raise InputError(
            f"dataset: {type(dataset).__name__}.shares must have shape {shape} or {shape[1:]}, "
            "none negative and not all 0"
        )

    @cached_property
    def _fixed_labels(self) -> Array | None:
        """(samples, labs, repeats), if the dataset gives them itself."""
        dataset, shape = self.population.rule, (self.samples, self.repeats)
        each = (dataset.labels(*self._at(lab, "order")) for lab in self.labs.tolist())
        if (first := next(each)) is None:
            return None
        given, classes = [np.asarray(one) for one in (first, *each)], len(self.population.priors)
        if all(one.shape == shape and one.dtype.kind in "biu" for one in given):
            labels = np.stack(given, axis=1)
            if 0 <= labels.min() <= labels.max() < classes:
                return labels.astype(np.uint8, copy=False)
        raise InputError(
            f"dataset: {type(dataset).__name__}.labels must be integers from 0 to {classes - 1} "
            f"of shape {shape}"
        )

    def _at(self, lab: int, purpose: str) -> tuple[Lab, np.random.Generator]:
        population = self.population
        own = Lab(
            lab,
            np.array(population.priors),
            self.samples,
            self.repeats,
            for_client(population.sigma, lab),
            None if population.class_ratio is None else for_client(population.class_ratio, lab),
            population.dirichlet,
        )
        return own, keyed_rng(population.seed, purpose, lab)
