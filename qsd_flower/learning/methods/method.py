"""What a method is, and all that it may know."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Component
from qsd_flower.learning.batch import Batch
from qsd_flower.quantum.circuit import Circuit

State = dict[str, Array]
Format = list[tuple[tuple[int, ...], Any]]
Shots = Annotated[int, Meta(ge=1, le=10**6)]


@dataclass(frozen=True)
class Task:
    """The shape of the problem. It holds no state, noise level, prior or optimum."""

    circuit: Circuit
    classes: int
    clients: int
    repeats: int
    rounds: int

    @property
    def qubits(self) -> int:
        return self.circuit.data_qubits

    @property
    def angles_shape(self) -> tuple[int, int]:
        return self.repeats, self.circuit.parameters


class Reply(NamedTuple):
    client: int
    arrays: list[Array]
    samples: int


@dataclass(frozen=True, eq=False)
class Learned:
    """The circuit's `angles` (learners, repeats, parameters), or a `povm` (repeats, classes, d, d).

    There is one learner, the federation, unless the clients learn alone. A method that estimates
    the `states` (repeats, classes, d, d) gives them too.
    """

    angles: Array | None = None
    povm: Array | None = None
    states: Array | None = None


class Method(Component):
    """`train` runs at a lab. The rest runs at the server, whose whole memory is a `State`."""

    is_federated: ClassVar[bool] = True

    def suited_to(self, task: Task) -> "Method":
        """The method that does this one's job on `task`."""
        return self

    def caveats(self, task: Task) -> list[str]:
        """Sentences for the run's summary, where `task` does not suit this method."""
        return []

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return {}

    def instruct(self, task: Task, state: State, client: int) -> list[Array]:
        """What a lab receives at the start of a round."""
        raise NotImplementedError

    def train(self, task: Task, batch: Batch, received: list[Array]) -> list[Array]:
        """A lab's reply, from one round's samples."""
        raise NotImplementedError

    def reply_format(self, task: Task) -> Format:
        """The shape and dtype of each array in a reply. Any other reply is dropped."""
        raise NotImplementedError

    def aggregate(
        self, task: Task, state: State, replies: list[Reply], priors: Array | None
    ) -> State:
        """The state after a round. `priors` (classes,) is None with `prior=observed`."""
        raise NotImplementedError

    def learned(self, task: Task, state: State) -> Learned:
        raise NotImplementedError


def total(replies: list[Reply], index: int) -> Array:
    """The sum over labs of one array of their replies."""
    result = np.zeros(replies[0].arrays[index].shape)
    for reply in replies:
        result += reply.arrays[index]
    return result


def target_priors(priors: Array | None, seen: Array) -> Array:
    """The declared priors, or the pooled shares of the samples `seen`: (repeats, classes)."""
    if priors is None:
        return seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return np.broadcast_to(priors, seen.shape)
