"""A run's settings as the user gives them, and the protocol and world that follow from them."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from qsd_flower.components import Count, Probability, Settings, Spec, build
from qsd_flower.devices.device import Device, SimulatedDevice
from qsd_flower.errors import InputError
from qsd_flower.federation.order import Patience, Share, Train
from qsd_flower.federation.trial import TestShots
from qsd_flower.learning.methods.descent import AUTO, Descent
from qsd_flower.learning.methods.method import Method, Task
from qsd_flower.learning.protocol import Clients, Protocol
from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.ansatz import Ansatz
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.noise import Depolarizing, noise_of_clients
from qsd_flower.quantum.objectives.linear import MIN_ERROR, is_min_error
from qsd_flower.quantum.objectives.objective import Objective
from qsd_flower.quantum.problems import Declaration, Problem, Receiver
from qsd_flower.simulation.dataset import IMBALANCED, Dataset
from qsd_flower.simulation.faults import Faults
from qsd_flower.simulation.world import (
    Absence,
    Concentration,
    Population,
    Preparation,
    Seed,
    Sigma,
    UnlikeLabs,
    World,
)

DEFAULT_TEST_SHOTS = 2000
PAPERS_WEIGHTED_STATES = np.array([[[2, 0], [0, 0]], [[1, 1], [1, 1]]]) / 4


class Job(Settings, tag=True):
    method: Spec
    problem: Spec
    ansatz: Spec
    device: Spec
    noise: Spec
    clients: Clients
    samples: Count | list[Count]
    sync_every: Count
    sigma: Sigma | list[Sigma]
    class_ratio: Probability | list[Probability] | None
    prior: Literal["declared", "observed"]
    participation: Share
    faults: Faults
    score_on: Literal["noisy", "noiseless", "own"] | None
    repeats: Count
    seed: Seed
    fit_ansatz: bool | None = None
    test_shots: TestShots | None = None
    problem_declared: bool | None = None
    objective: Spec = msgspec.field(default_factory=MIN_ERROR.to_spec)
    privacy: Privacy = msgspec.field(default_factory=Privacy)
    dirichlet: Concentration | None = None
    dataset: Spec = msgspec.field(default_factory=IMBALANCED.to_spec)
    dropout: Absence = 0.0

    def resolved(self, *, has_device_objects: bool = False) -> "Job":
        """This job, checked, with its files read in, and spelled in one way only."""
        problem = build(self.problem, Problem, "problem").self_contained()
        job = msgspec.structs.replace(self, problem=problem.to_spec())
        ansatz = build(self.ansatz, Ansatz, "ansatz").self_contained(job.qubits, job.classes)
        job.ansatz = ansatz.to_spec()
        method = build(self.method, Method, "method")
        job.score_on = self.score_on or ("own" if method.is_personal else "noisy")
        device = build(self.device, Device, "device")
        job.device = device.to_spec()
        objective = build(self.objective, Objective, "objective")
        job.objective = objective.to_spec()
        job.dataset = build(self.dataset, Dataset, "dataset").to_spec()
        job.world.population.check(job.clients)
        if job.class_ratio is not None and job.classes != 2:
            raise InputError(f"class_ratio: needs a problem with 2 classes, got {job.classes}")
        if job.faults.labs > job.clients:
            raise InputError(f"faults.labs: at most clients ({job.clients}), got {job.faults.labs}")
        if isinstance(method, Descent) and method.gradient == AUTO:
            is_exact = device.is_exact and not has_device_objects
            is_papers = is_min_error(objective) and job._is_the_papers_problem()
            method.gradient = "gated" if is_exact and is_papers else "two_shot"
        job.method = method.to_spec()
        job.sync_every = method.sync_every(job.sync_every, job.samples)
        method.check(job.task)
        has_limit = objective.limit_for(job.declaration.priors) is not None
        if job.prior == "observed" and has_limit and objective.uses_priors:
            raise InputError(
                f"objective={objective.name}: its limit is on a mean over the priors, which the "
                "labs' observed shares need not match; use prior=declared, with problem.priors"
            )
        job.protocol.noise(shares=1), noise_of_clients(job.noise, job.clients), job.scored_ensemble
        job.protocol.dropout  # noqa: B018 (it refuses a method that cannot take it)
        if job.test_shots is not None and job.test_shots < job.classes:
            raise InputError(f"test_shots: at least one for each label, got {job.test_shots}")
        job.noise = {
            key: value if key == "channels" else np.array(value, float).tolist()
            for key, value in job.noise.items()
        }
        return job

    def check_device(self, device: Device) -> None:
        if isinstance(device, SimulatedDevice) and self.declaration.states is None:
            raise InputError(
                f"problem.labels: device={device.name or type(device).__name__} must be given the "
                "states to prepare; name them, as in problem.file=PATH, or use your own device"
            )

    @cached_property
    def declaration(self) -> Declaration:
        return build(self.problem, Problem, "problem").declaration()

    @property
    def receiver(self) -> Receiver | None:
        """The problem's usual one, if noise has left the scored states as they are."""
        scored, states = self.scored_ensemble, self.declaration.states
        if (
            self.own_labs
            or scored is None
            or states is None
            or not np.allclose(scored.states, states)
        ):
            return None
        return build(self.problem, Problem, "problem").receiver()

    @property
    def test_shots_planned(self) -> int:
        """Per repeat, over all labs. They are taken only if some lab's device is not exact."""
        return self.test_shots or DEFAULT_TEST_SHOTS

    @property
    def classes(self) -> int:
        return len(self.declaration.labels)

    @property
    def qubits(self) -> int:
        return qubits_for(self.declaration.dimension)

    @property
    def task(self) -> Task:
        return self.protocol.task

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol(
            labels=self.declaration.labels,
            dimension=self.declaration.dimension,
            circuit=build(self.ansatz, Ansatz, "ansatz").circuit(self.qubits, self.classes),
            method=self.method,
            device=self.device,
            clients=self.clients,
            samples=self.samples,
            sync_every=self.sync_every,
            repeats=self.repeats,
            fit_ansatz=bool(self.fit_ansatz),
            privacy=self.privacy,
            objective=self.objective,
            has_dropout=self.dropout > 0,
        )

    @cached_property
    def world(self) -> World:
        priors, states = self.declaration.priors.tolist(), self.declaration.states
        return World(
            Population(
                self.seed,
                priors,
                self.sigma,
                self.class_ratio,
                self.faults,
                self.dirichlet,
                self.dataset,
                self.dropout,
            ),
            None if states is None else Preparation(states, self.noise, self.clients),
            noiseless=self.score_on == "noiseless",
            declared=bool(self.problem_declared) or not self._has_the_default_states(),
            own=self.score_on == "own",
        )

    @cached_property
    def scored_ensemble(self) -> Ensemble | None:
        samples = np.broadcast_to(self.samples, self.clients)
        return self.world.scored_ensemble(self.declaration.labels, samples)

    @cached_property
    def unlike_labs(self) -> UnlikeLabs | None:
        return self.world.unlike_labs(self.declaration.labels)

    @property
    def own_labs(self) -> UnlikeLabs | None:
        """The same, if the headline is on their own states."""
        return self.unlike_labs if self.world.own else None

    def order(self, patience: Patience, checkpoint: Path) -> Train:
        return Train(
            self.protocol,
            self.world,
            declares_priors=self.prior == "declared",
            participation=self.participation,
            patience=patience,
            checkpoint=str(checkpoint.resolve()),
            test_shots=self.test_shots_planned,
        )

    def _has_the_default_states(self) -> bool:
        states, default = self.declaration.states, 2 * PAPERS_WEIGHTED_STATES
        if self.problem.get("name") != "zero_plus" or states is None:
            return False
        return states.shape == default.shape and np.allclose(states, default)

    def _is_the_papers_problem(self) -> bool:
        """`gated` descends the squared class errors, whose optimum is Helstrom's by symmetry."""
        if (preparation := self.world.preparation) is None:
            return False
        weighted = self.declaration.priors[:, None, None] * preparation.states
        sources = set(preparation.sources)
        return (
            weighted.shape == PAPERS_WEIGHTED_STATES.shape
            and np.allclose(weighted, PAPERS_WEIGHTED_STATES)
            and all(kind is Depolarizing for source in sources for kind, _ in source.noise)
        )
