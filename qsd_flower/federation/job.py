"""Everything that fixes a run's numbers, and the objects that follow from it."""

import hashlib
import math
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from qsd_flower.components import (
    Angle,
    Count,
    Probability,
    Settings,
    Spec,
    build,
    check_per_client,
    for_client,
)
from qsd_flower.devices.device import Device
from qsd_flower.errors import InputError
from qsd_flower.learning.batch import Fault
from qsd_flower.learning.methods.method import Method, Task
from qsd_flower.quantum.ansatz import Ansatz, check_circuit
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.noise import Source, noise_of_clients
from qsd_flower.quantum.problems import Problem
from qsd_flower.simulation.dataset import Dataset

MAX_TRAINING_QUBITS = 4
MAX_ROUNDS = 100_000
MAX_MESSAGES = 10_000_000
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Faults(Settings):
    """The first `labs` labs are faulty."""

    labs: Annotated[int, Meta(ge=0)]
    kind: Literal["flipped_labels", "miscalibrated"]
    offset: Angle


class Job(Settings, tag=True):
    method: Spec
    problem: Spec
    ansatz: Spec
    device: Spec
    noise: Spec
    clients: Annotated[int, Meta(ge=1, le=100_000)]
    samples: Count | list[Count]
    sync_every: Count
    sigma: Annotated[float, Meta(ge=0, le=1000)]
    class_ratio: Probability | None
    prior: Literal["declared", "observed"]
    participation: Annotated[float, Meta(gt=0, le=1)]
    faults: Faults
    score_on: Literal["noisy", "noiseless"]
    repeats: Count
    seed: Seed
    fit_ansatz: bool | None = None

    def resolved(self) -> "Job":
        """This job, checked, with its files read in, and spelled in one way only."""
        check_per_client(self.samples, self.clients, "samples")
        problem = build(self.problem, Problem, "problem").self_contained()
        job = msgspec.structs.replace(self, problem=problem.to_spec())
        ansatz = build(self.ansatz, Ansatz, "ansatz").self_contained(job.qubits, job.classes)
        job.ansatz = ansatz.to_spec()
        job.method = build(self.method, Method, "method").to_spec()
        job.device = build(self.device, Device, "device").to_spec()
        if job.class_ratio is not None and job.classes != 2:
            raise InputError(f"class_ratio: needs a problem with 2 classes, got {job.classes}")
        if job.faults.labs > job.clients:
            raise InputError(f"faults.labs: at most clients ({job.clients}), got {job.faults.labs}")
        if job.task.rounds > MAX_ROUNDS:
            raise InputError(
                f"samples / sync_every: at most {MAX_ROUNDS:,} rounds, got {job.task.rounds:,}"
            )
        if (messages := job.clients * job.task.rounds) > MAX_MESSAGES:
            raise InputError(f"clients × rounds: at most {MAX_MESSAGES:,}, got {messages:,}")
        job.sources  # noqa: B018 (checks the noise)
        job.noise = {
            key: value if key == "channels" else np.array(value, float).tolist()
            for key, value in job.noise.items()
        }
        return job

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:16]

    @cached_property
    def ensemble(self) -> Ensemble:
        return build(self.problem, Problem, "problem").ensemble()

    @property
    def classes(self) -> int:
        return len(self.ensemble.labels)

    @property
    def qubits(self) -> int:
        qubits = math.log2(self.ensemble.dimension)
        if not qubits.is_integer() or qubits > MAX_TRAINING_QUBITS:
            raise InputError(
                f"problem: training needs 1 to {MAX_TRAINING_QUBITS} qubits, got dimension "
                f"{self.ensemble.dimension}; `qsd-flower solve` takes any dimension"
            )
        return int(qubits)

    @cached_property
    def task(self) -> Task:
        circuit = build(self.ansatz, Ansatz, "ansatz").circuit(self.qubits, self.classes)
        check_circuit(circuit, self.classes)
        rounds = math.ceil(np.max(self.samples) / self.sync_every)
        return Task(circuit, self.classes, self.clients, self.repeats, rounds)

    @cached_property
    def learner(self) -> Method:
        return build(self.method, Method, "method").suited_to(self.task)

    @cached_property
    def sources(self) -> list[Source]:
        """One per client. Clients with the same noise share one, and so share its caches."""
        noises = noise_of_clients(self.noise, self.clients)
        shared = {noise: Source(self.ensemble.states, noise) for noise in noises}
        return [shared[noise] for noise in noises]

    @cached_property
    def scored_ensemble(self) -> Ensemble:
        """The states on which success is scored: the labs' noisy ones, averaged by samples."""
        if self.score_on == "noiseless":
            return self.ensemble
        weights: dict[Source, int] = {}
        for client, source in enumerate(self.sources):
            weights[source] = weights.get(source, 0) + for_client(self.samples, client)
        states = np.average([source.states for source in weights], 0, list(weights.values()))
        return Ensemble(self.ensemble.labels, self.ensemble.priors, states)

    def dataset(self, client: int) -> Dataset:
        return Dataset(
            priors=self.ensemble.priors,
            samples=for_client(self.samples, client),
            per_round=self.sync_every,
            sigma=self.sigma,
            class_ratio=self.class_ratio,
            repeats=self.repeats,
            seed=self.seed,
            client=client,
        )

    def fault(self, client: int) -> Fault:
        if client >= self.faults.labs:
            return Fault()
        flipped = self.faults.kind == "flipped_labels"
        return Fault(flips_labels=flipped, angle_offset=0 if flipped else self.faults.offset)


class FitJob(Settings, tag=True):
    """A fit to the labs' recorded counts. Once the labs have answered, `labels` lists them all."""

    clients: Annotated[int, Meta(ge=1, le=1000)]
    seed: Seed
    priors: dict[str, float | str] | Literal["observed"] | None = None
    labels: tuple[str, ...] = ()


def briefing(job: Job | FitJob) -> str:
    """The job as labs receive it. A fit's priors stay with the server."""
    if isinstance(job, FitJob):
        job = msgspec.structs.replace(job, priors=None)
    return msgspec.json.encode(job).decode()
