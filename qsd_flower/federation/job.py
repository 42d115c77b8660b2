"""A run's settings as the user gives them, and the protocol and world that follow from them."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from qsd_flower.components import Count, Probability, Settings, Spec, build
from qsd_flower.devices.device import Device
from qsd_flower.errors import InputError
from qsd_flower.federation.order import Patience, Share, Train
from qsd_flower.learning.methods.descent import AUTO, Descent
from qsd_flower.learning.methods.method import Method, Task
from qsd_flower.learning.protocol import Clients, Protocol
from qsd_flower.quantum.ansatz import Ansatz
from qsd_flower.quantum.embedding import qubits_for
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.noise import Depolarizing
from qsd_flower.quantum.problems import Problem
from qsd_flower.simulation.faults import Faults
from qsd_flower.simulation.world import Population, Preparation, Seed, Sigma, World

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
    sigma: Sigma
    class_ratio: Probability | None
    prior: Literal["declared", "observed"]
    participation: Share
    faults: Faults
    score_on: Literal["noisy", "noiseless"]
    repeats: Count
    seed: Seed
    fit_ansatz: bool | None = None

    def resolved(self) -> "Job":
        """This job, checked, with its files read in, and spelled in one way only."""
        problem = build(self.problem, Problem, "problem").self_contained()
        job = msgspec.structs.replace(self, problem=problem.to_spec())
        ansatz = build(self.ansatz, Ansatz, "ansatz").self_contained(job.qubits, job.classes)
        job.ansatz = ansatz.to_spec()
        method = build(self.method, Method, "method")
        job.device = build(self.device, Device, "device").to_spec()
        if job.class_ratio is not None and job.classes != 2:
            raise InputError(f"class_ratio: needs a problem with 2 classes, got {job.classes}")
        if job.faults.labs > job.clients:
            raise InputError(f"faults.labs: at most clients ({job.clients}), got {job.faults.labs}")
        if isinstance(method, Descent) and method.gradient == AUTO:
            method.gradient = "gated" if job._is_the_papers_problem() else "two_shot"
        job.method = method.to_spec()
        job.protocol, job.world.preparation.sources  # noqa: B018 (their checks)
        job.noise = {
            key: value if key == "channels" else np.array(value, float).tolist()
            for key, value in job.noise.items()
        }
        return job

    @cached_property
    def ensemble(self) -> Ensemble:
        return build(self.problem, Problem, "problem").ensemble()

    @property
    def classes(self) -> int:
        return len(self.ensemble.labels)

    @property
    def qubits(self) -> int:
        return qubits_for(self.ensemble.dimension)

    @property
    def task(self) -> Task:
        return self.protocol.task

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol(
            labels=self.ensemble.labels,
            dimension=self.ensemble.dimension,
            circuit=build(self.ansatz, Ansatz, "ansatz").circuit(self.qubits, self.classes),
            method=self.method,
            device=self.device,
            clients=self.clients,
            samples=self.samples,
            sync_every=self.sync_every,
            repeats=self.repeats,
            fit_ansatz=bool(self.fit_ansatz),
        )

    @cached_property
    def world(self) -> World:
        priors = self.ensemble.priors.tolist()
        return World(
            Population(self.seed, priors, self.sigma, self.class_ratio, self.faults),
            Preparation(self.ensemble.states, self.noise, self.clients),
            noiseless=self.score_on == "noiseless",
        )

    @cached_property
    def scored_ensemble(self) -> Ensemble:
        samples = np.broadcast_to(self.samples, self.clients)
        return self.world.scored_ensemble(self.ensemble.labels, samples)

    def order(self, patience: Patience, checkpoint: Path) -> Train:
        return Train(
            self.protocol,
            self.world,
            declares_priors=self.prior == "declared",
            participation=self.participation,
            patience=patience,
            checkpoint=str(checkpoint.resolve()),
        )

    def _is_the_papers_problem(self) -> bool:
        """`gated` descends the squared class errors, whose optimum is Helstrom's by symmetry."""
        weighted, sources = self.ensemble.weighted, set(self.world.preparation.sources)
        return (
            weighted.shape == PAPERS_WEIGHTED_STATES.shape
            and np.allclose(weighted, PAPERS_WEIGHTED_STATES)
            and all(kind is Depolarizing for source in sources for kind, _ in source.noise)
        )
