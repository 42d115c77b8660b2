"""What a method is, and all that it may know."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import DTypeLike

from qsd_flower.arrays import Array
from qsd_flower.components import Component
from qsd_flower.errors import QsdError
from qsd_flower.learning.batch import Batch
from qsd_flower.privacy.noise import Sensitivity
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective

Arrays = dict[str, Array]  # in a message, each has labs as its first axis
State = dict[str, Array]
Format = dict[str, tuple[tuple[int, ...], DTypeLike]]
Shots = Annotated[int, Meta(ge=1, le=10**6)]


@dataclass(frozen=True)
class Task:
    """The shape of the problem. It holds no state, noise level, prior or optimum.

    With `fit_ansatz`, the user wants angles for `circuit` even from a method that could do better.
    In a task that `is_private`, replies carry noise. If it `has_dropout`, a lab may be absent from
    some of a round's repeats.
    """

    circuit: Circuit
    dimension: int
    classes: int
    clients: int
    repeats: int
    rounds: int
    fit_ansatz: bool = False
    is_private: bool = False
    objective: Objective = field(default_factory=lambda: MIN_ERROR)
    has_dropout: bool = False

    @property
    def qubits(self) -> int:
        return self.circuit.data_qubits

    @property
    def answers(self) -> int:
        return self.objective.answers(self.classes)

    @property
    def angles_shape(self) -> tuple[int, int]:
        return self.repeats, self.circuit.parameters


@dataclass(frozen=True, eq=False)
class Replies:
    """A round's replies: the `labs` that sent one, in order, and the `samples` that each used.

    A method that `adds` gets only `totals`, each entry of which has noise of `noise_variance`.
    With dropout, they leave out absent labs, which `labs` and `samples` do not. Any other method
    must ignore a reply where it is not `present` (labs, repeats).
    """

    labs: Array
    samples: Array
    arrays: Arrays
    totals: Arrays | None = None
    noise_variance: float = 0.0
    present: Array | None = None

    def __getitem__(self, name: str) -> Array:
        """Each lab's array of that name: (labs, ...)."""
        if self.totals is not None:
            raise QsdError(
                f"replies[{name!r}] is there only for a method whose `adds` returns False"
            )
        return self.arrays[name]

    def total(self, name: str) -> Array:
        """The sum over the labs."""
        if self.totals is not None:
            return self.totals[name]
        return self.arrays[name].sum(axis=0, dtype=float)


@dataclass(frozen=True, eq=False)
class Learned:
    """The circuit's `angles` (learners, repeats, parameters), or a `povm` (repeats, answers, d, d).

    There is one learner, the federation, unless the clients learn alone. With the estimated
    `states` and their `priors` (repeats, classes), a POVM is exported as a short circuit. Where
    each lab has a POVM of its own, `povm` and `states` have labs as a further, first axis.
    """

    angles: Array | None = None
    povm: Array | None = None
    states: Array | None = None
    priors: Array | None = None

    @property
    def learners(self) -> int:
        if self.angles is not None:
            return len(self.angles)
        return len(self.povm) if self.povm is not None and self.povm.ndim == 5 else 1

    def of(self, learner: int) -> "Learned":
        if self.angles is not None:
            return replace(self, angles=self.angles[learner, None])
        if self.povm is None or self.povm.ndim < 5:
            return self
        states = None if self.states is None else self.states[learner]
        return replace(self, povm=self.povm[learner], states=states)


class Method(Component):
    """`train` runs at the labs. The rest runs at the server, whose whole memory is a `State`."""

    is_federated: ClassVar[bool] = True
    is_personal: ClassVar[bool] = False
    takes_dropout: ClassVar[bool] = False  # whether `aggregate` allows for it; see `Replies`

    def check(self, task: Task) -> None:
        """Refuse a task that this method cannot do."""

    def sync_every(self, asked: int, samples: int | list[int]) -> int:
        """How many of its `samples` a lab uses in a round."""
        return asked

    def caveats(self, task: Task) -> list[str]:
        """Sentences for the run's summary, where `task` does not suit this method."""
        return []

    def most_shots(self, task: Task) -> int:
        """For one sample. It lets a lab refuse a run at its start, and not on reaching a limit."""
        return 1

    def most_requests(self, steps: int) -> int:
        """How often a lab turns to its device in a round of `steps` samples."""
        return 1

    def adds(self, task: Task) -> bool:
        """Whether all labs get the same instructions, and `aggregate` needs only totals.

        The replies can then be masked.
        """
        return False

    def summands(self, task: Task, reply: Arrays, samples: Array) -> Arrays:
        """What is added up, (labs, ...), of the replies of labs that used `samples` (labs,)."""
        return reply

    def sensitivity(self, task: Task) -> Sensitivity | None:
        """Of one repeat's reply, which must be whole numbers; None if it cannot be made private."""
        return None

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        """What labs keep from round to round, (labs, repeats, ...), before the first.

        `train` finds it in `received`, and returns it beside its reply. `aggregate` never sees it.
        """
        return {}

    def personal(self, task: Task, received: Arrays) -> Learned:
        """If it `is_personal`: each lab's own measurement, from its instructions and its memory."""
        raise NotImplementedError

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return {}

    @abstractmethod
    def instruct(self, task: Task, state: State) -> Arrays:
        """What the labs receive: each array is (1, ...) for all alike, or (clients, ...)."""

    @abstractmethod
    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        """The replies (labs, ...) of a block of labs, from one round's samples."""

    @abstractmethod
    def reply_format(self, task: Task) -> Format:
        """The shape and dtype of each array in one lab's reply. Any other reply is dropped."""

    @abstractmethod
    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        """The state after a round. `priors` (classes,) is None with `prior=observed`."""

    @abstractmethod
    def learned(self, task: Task, state: State) -> Learned:
        """What is to be scored."""


def target_priors(priors: Array | None, seen: Array) -> Array:
    """The declared priors, or the pooled shares of the samples `seen`: (repeats, classes)."""
    if priors is None:
        return seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return np.broadcast_to(priors, seen.shape)


def blank_arrays(layout: Format, labs: int) -> Arrays:
    return {name: np.zeros((labs, *shape), dtype) for name, (shape, dtype) in layout.items()}
