"""What every party to a run may know. It is all that a real lab receives."""

import math
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, field

from qsd_flower.arrays import Array
from qsd_flower.components import Count, Settings, Spec, build, check_per_client
from qsd_flower.errors import InputError
from qsd_flower.learning.dropout import Dropout
from qsd_flower.learning.methods.method import Arrays, Format, Method, Task, blank_arrays
from qsd_flower.privacy.noise import Noise, calibrate
from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.ansatz import check_circuit
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.ensemble import MAX_DIMENSION
from qsd_flower.quantum.objectives.linear import MIN_ERROR
from qsd_flower.quantum.objectives.objective import Objective

MAX_ROUNDS = 100_000
MAX_MESSAGES = 10_000_000
Clients = Annotated[int, Meta(ge=1, le=100_000)]


class Protocol(Settings):
    labels: Annotated[tuple[str, ...], Meta(min_length=1, max_length=255)]
    dimension: Annotated[int, Meta(ge=2, le=MAX_DIMENSION)]
    circuit: Circuit
    method: Spec
    device: Spec
    clients: Clients
    samples: Count | list[Count]
    sync_every: Count
    repeats: Count
    fit_ansatz: bool = False
    objective: Spec = field(default_factory=MIN_ERROR.to_spec)
    privacy: Privacy = field(default_factory=Privacy)
    has_dropout: bool = False

    def __post_init__(self) -> None:
        check_per_client(self.samples, self.clients, "samples")
        check_circuit(self.circuit, self.classes)
        if self.circuit.data_qubits != (qubits := qubits_for(self.dimension)):
            raise InputError(
                f"ansatz: data_qubits must be {qubits}, got {self.circuit.data_qubits}"
            )
        if self.rounds > MAX_ROUNDS:
            raise InputError(
                f"samples / sync_every: at most {MAX_ROUNDS:,} rounds, got {self.rounds:,}"
            )
        if (messages := self.clients * self.rounds) > MAX_MESSAGES:
            raise InputError(f"clients × rounds: at most {MAX_MESSAGES:,}, got {messages:,}")

    @property
    def classes(self) -> int:
        return len(self.labels)

    @cached_property
    def samples_of_labs(self) -> Array:
        """Shape (clients,)."""
        return np.broadcast_to(self.samples, self.clients)

    @cached_property
    def rounds(self) -> int:
        return math.ceil(self.samples_of_labs.max() / self.sync_every)

    @cached_property
    def task(self) -> Task:
        objective = build(self.objective, Objective, "objective")
        objective.check(self.classes)
        return Task(
            self.circuit,
            self.dimension,
            self.classes,
            self.clients,
            self.repeats,
            self.rounds,
            self.fit_ansatz,
            is_private=self.privacy.epsilon is not None,
            objective=objective,
            has_dropout=self.has_dropout,
        )

    @cached_property
    def learner(self) -> Method:
        return build(self.method, Method, "method")

    @cached_property
    def reply_format(self) -> Format:
        """Of one lab's reply in a round. Noise makes counts signed."""
        formats = self.learner.reply_format(self.task)
        if self.task.is_private:
            return {name: (shape, np.int64) for name, (shape, _) in formats.items()}
        return formats

    @cached_property
    def dropout(self) -> Dropout | None:
        return Dropout(self.learner, self.task) if self.has_dropout else None

    def blank_reply(self, labs: int) -> Arrays:
        return blank_arrays(self.reply_format, labs)

    def noise(self, shares: int) -> Noise | None:
        """What a lab adds to its reply in a round. A sample is in one round, so none adds up."""
        if self.privacy.epsilon is None:
            return None
        if not (sensitivity := self.learner.sensitivity(self.task)):
            name = self.learner.name or type(self.learner).__name__
            raise InputError(
                f"privacy.epsilon: method={name} cannot give it; use method=tomography"
            )
        return calibrate(self.privacy, sensitivity, shares)


def steps_in_round(samples: Array | int, per_round: int, round_: int) -> Array:
    """Each sample belongs to one round, and a last, shorter round is used too."""
    return np.maximum(np.minimum(samples - (round_ - 1) * per_round, per_round), 0)
