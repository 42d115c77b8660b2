"""What `method=personal` does alike for any settings: pool the labs' evidence, and share it out."""

from abc import abstractmethod

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods import random_effects
from qsd_flower.learning.methods.lab_differences import channel_moves
from qsd_flower.learning.methods.method import (
    Arrays,
    Format,
    Learned,
    Method,
    Replies,
    Shots,
    State,
    Task,
    target_priors,
)

ENTRIES_AT_ONCE = 1 << 18
MOST_COVARYING = 64  # entries; beyond it, only the classes' expectations of one Pauli covary


class PersonalScheme(Method):
    """A lab's vector holds each class's expectations of some Pauli operators.

    A lab replies with the change in its statistics, so the server's running totals are sums over
    all labs, whichever took part last.
    """

    shots: Shots

    @abstractmethod
    def paulis(self, task: Task) -> Array:
        """The indices of those that are measured."""

    @abstractmethod
    def block(self) -> int:
        """How many of them share one block of the information."""

    @abstractmethod
    def settings_and_outcomes(self, task: Task) -> tuple[int, int]: ...

    @abstractmethod
    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        """(labs, repeats, classes, settings, outcomes)."""

    @abstractmethod
    def evidence(self, task: Task, counts: Array, received: Arrays) -> tuple[Array, Array]:
        """The information (labs, repeats, classes, paulis, block) of `counts`, and their signal."""

    @abstractmethod
    def measurements(self, task: Task, vectors: Array, received: Arrays) -> Learned:
        """The best for each of `vectors` (labs, repeats, classes, paulis)."""

    def shot_variance(self, mean: Array) -> Array:
        """Over that which `evidence` assumes."""
        return np.ones_like(mean)

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        shape = (labs, *self._shape(task))
        return {
            "information": np.zeros((*shape, self.block())),
            "signal": np.zeros(shape),
            "told": np.zeros((*shape, shape[-1] + 1)),
        }

    def start(self, task: Task, rng: np.random.Generator) -> State:
        shape = self._shape(task)
        return {
            "mean": np.zeros(shape),
            "spread": np.zeros((*shape, shape[-1])),
            "priors": np.full((task.repeats, task.classes), 1 / task.classes),
        }

    def instruct(self, task: Task, state: State) -> Arrays:
        return {name: state[name][None] for name in ("mean", "spread", "priors")}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        counts = self.tally(task, batch, received)
        rows, signal = self.evidence(task, counts, received)
        rows = np.moveaxis(self.grouped(task, np.moveaxis(rows, -1, 0)), 0, -1)
        memory = {
            "information": received["information"] + rows,
            "signal": received["signal"] + self.grouped(task, signal),
        }
        before = random_effects.moments(received["information"], received["signal"])
        now = random_effects.moments(memory["information"], memory["signal"])
        memory["told"] = random_effects.normal_equations(
            *self._weighed(received | memory), received["spread"]
        )
        return {
            "factors": np.stack([before["factors"], now["factors"]], axis=-2),
            **{name: now[name] - before[name] for name in ("weights", "scatter")},
            "equations": memory["told"] - received["told"],
            "counts": counts,
            **memory,
        }

    def reply_format(self, task: Task) -> Format:
        shape, block = self._shape(task), self.block()
        side = shape[-1] * (block + 1)
        return {
            "factors": ((*shape[:2], 2, side), np.float64),
            "weights": ((*shape, block), np.float64),
            "scatter": ((*shape, block), np.float64),
            "equations": ((*shape, shape[-1] + 1), np.float64),
            "counts": ((task.repeats, task.classes, *self.settings_and_outcomes(task)), np.uint32),
        }

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        """The products are large, so they are made only here."""
        rest = {name: array for name, array in reply.items() if name != "factors"}
        return rest | {"products": random_effects.change_in_products(reply["factors"])}

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        added = replies.totals or {
            name: array.sum(axis=0, dtype=float)
            for name, array in self.summands(task, replies.arrays, replies.samples).items()
        }
        totals = {name: state.get(name, 0) + total for name, total in added.items()}
        mean, doubt = random_effects.fitted_mean(totals["equations"])
        mean = mean.clip(-1, 1)
        shapes = self._spreads(task, mean)
        spread = random_effects.fitted_spread(totals, mean, self.shot_variance(mean), shapes)
        priors = target_priors(priors, totals["counts"].sum(axis=(2, 3))).copy()
        return totals | {"mean": mean, "doubt": doubt, "spread": spread, "priors": priors}

    def personal(self, task: Task, received: Arrays) -> Learned:
        (information, signal), spread = self._weighed(received), received["spread"]
        vectors = np.concatenate(
            [
                random_effects.posterior(information[labs], signal[labs], received["mean"], spread)
                for labs in chunks(len(signal), spread.size, ENTRIES_AT_ONCE)
            ]
        )
        return self.measurements(task, self.by_class(task, vectors), received)

    def learned(self, task: Task, state: State) -> Learned:
        vectors = self.by_class(task, state["mean"][None])
        return self.measurements(task, vectors, self.instruct(task, state)).of(0)

    def grouped(self, task: Task, vectors: Array) -> Array:
        """(..., classes, paulis) → (..., groups, D)."""
        return vectors.reshape(*vectors.shape[:-2], 1, -1) if self._is_whole(task) else vectors.mT

    def by_class(self, task: Task, vectors: Array) -> Array:
        """The inverse of `grouped`."""
        shape = (*vectors.shape[:-2], task.classes, -1)
        return vectors.reshape(shape) if self._is_whole(task) else vectors.mT

    def expectations(self, task: Task, vectors: Array) -> Array:
        """(..., paulis) → (..., 4ⁿ), with 0 for those that are not measured."""
        full = np.zeros((*vectors.shape[:-1], 4**task.qubits))
        full[..., 0], full[..., self.paulis(task)] = 1, vectors
        return full

    def _is_whole(self, task: Task) -> bool:
        return task.classes * len(self.paulis(task)) <= MOST_COVARYING

    def _shape(self, task: Task) -> tuple[int, ...]:
        vector = np.empty((task.classes, len(self.paulis(task))))
        return task.repeats, *self.grouped(task, vector).shape

    def _weighed(self, received: Arrays) -> tuple[Array, Array]:
        variance = self.shot_variance(received["mean"])
        return received["information"] / variance[..., None], received["signal"] / variance

    def _spreads(self, task: Task, mean: Array) -> Array:
        """That of each kind of channel, and that of independent entries: (kinds, ..., D, D)."""
        kinds = channel_moves(self.expectations(task, self.by_class(task, mean)))
        moves = [self.grouped(task, kind[..., self.paulis(task)]) for kind in kinds]
        shapes = [np.einsum("wrgi,wrgj->rgij", ways, ways) for ways in moves]
        return np.array([*shapes, np.broadcast_to(np.eye(mean.shape[-1]), shapes[0].shape)])
