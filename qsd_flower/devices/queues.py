"""The ways to send a job to a Qiskit backend: `backend.run`, a sampler, and IBM's service."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.packing import UNLIMITED, Limits
from qsd_flower.errors import QsdError

# With noise, Aer seeds shot j of experiment i with seed + 2113 i + j: more shots would overlap.
SEEDED_SHOTS = 2048
IBM_EXECUTIONS = 10**7
TAG_PREFIX = "qsd-flower-"


class JobFailed(QsdError):
    """The backend says that a job has ended with no result."""


@dataclass(frozen=True, eq=False)
class Work:
    """`shots` of each row of each of the `pubs`: a circuit and its angles (rows, parameters)."""

    pubs: list[tuple[Any, Array]]
    shots: int
    seed: int

    @property
    def rows(self) -> int:
        return sum(len(angles) for _, angles in self.pubs)


class Queue(ABC):
    """One that `keeps_jobs` can `retrieve` them, and one that `finds_tags` can also `find` them."""

    keeps_jobs = False
    finds_tags = False

    def __init__(self, backend: Any) -> None:
        self.backend, self.name = backend, backend.name

    @property
    def limits(self) -> Limits:
        shots = getattr(self.backend, "max_shots", None) or UNLIMITED
        if hasattr(self.backend.options, "seed_simulator"):
            shots = min(shots, SEEDED_SHOTS)
        return Limits(2, shots, self.backend.max_circuits or UNLIMITED)

    @abstractmethod
    def submit(self, work: Work, tag: str) -> Any:
        """The job."""

    @abstractmethod
    def outcomes(self, result: Any, work: Work) -> Array:
        """Shape (rows, shots), in any order within a row."""

    def retrieve(self, job_id: str) -> Any:
        """The job, or None if the service does not know it."""
        return None

    def find(self, tag: str) -> Any:
        """The job, or None if none was sent with this tag."""
        return None

    def _check_shots(self, returned: int, asked: int) -> None:
        if returned != asked:
            raise QsdError(f"{self.name} returned {returned} shots, but was asked for {asked}")


class RunQueue(Queue):
    """Reads counts, which every backend returns."""

    def __init__(self, backend: Any) -> None:
        super().__init__(backend)
        provider = getattr(backend, "provider", None)
        ways = [(backend, "retrieve_job"), (provider, "retrieve_job"), (provider, "get_job")]
        self.retrievers = [getattr(*way) for way in ways if hasattr(*way)]
        self.keeps_jobs = bool(self.retrievers)

    def submit(self, work: Work, tag: str) -> Any:
        circuits = []
        for circuit, angles in work.pubs:
            distinct, places = np.unique(angles, axis=0, return_inverse=True)
            bound = [circuit.assign_parameters(row) for row in distinct]
            circuits += [bound[place] for place in places.ravel()]
        return self.backend.run(circuits, shots=work.shots, seed_simulator=work.seed)

    def outcomes(self, result: Any, work: Work) -> Array:
        if not result.success:
            raise JobFailed(str(result.status))
        rows = []
        for index in range(work.rows):
            counts = result.get_counts(index).int_outcomes()
            self._check_shots(sum(counts.values()), work.shots)
            rows.append(np.repeat(*np.transpose(sorted(counts.items()))))
        return np.array(rows, np.uint16)

    def retrieve(self, job_id: str) -> Any:
        return self.retrievers[0](job_id)


class SamplerQueue(Queue):
    """Pubs get equal shots, since Qiskit's samplers reuse their seed for each number of shots."""

    def __init__(self, backend: Any, make_sampler: Callable[[int], Any]) -> None:
        super().__init__(backend)
        self.make_sampler = make_sampler

    def submit(self, work: Work, tag: str) -> Any:
        pubs: list[tuple[Any, ...]] = []
        for circuit, angles in work.pubs:
            pubs += [(circuit, angles)] if circuit.parameters else [(circuit,)] * len(angles)
        return self.make_sampler(work.seed).run(pubs, shots=work.shots)

    def outcomes(self, result: Any, work: Work) -> Array:
        rows = []
        for bits in (pub.data.c for pub in result):
            self._check_shots(bits.num_shots, work.shots)
            weights = 256 ** np.arange(bits.array.shape[-1])[::-1]
            rows.append((bits.array @ weights).reshape(-1, work.shots))
        self._check_shots(sum(row.size for row in rows), work.rows * work.shots)
        return np.concatenate(rows, dtype=np.uint16, casting="unsafe")


class IbmQueue(SamplerQueue):
    """IBM's sampler refuses pubs of unequal shots, but a row of angles costs it no circuit."""

    keeps_jobs = True
    finds_tags = True

    @property
    def limits(self) -> Limits:
        shots = getattr(self.backend, "max_shots", None) or UNLIMITED
        return Limits(1, shots, executions=IBM_EXECUTIONS)

    def submit(self, work: Work, tag: str) -> Any:
        sampler = self.make_sampler(work.seed)
        environment = sampler.options.environment
        users = [own for own in environment.job_tags or [] if not own.startswith(TAG_PREFIX)]
        environment.job_tags = [*users, tag]
        return sampler.run([_with_parameter(*pub) for pub in work.pubs], shots=work.shots)

    def retrieve(self, job_id: str) -> Any:
        from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound

        try:
            return self.backend.service.job(job_id)
        except RuntimeJobNotFound:
            return None

    def find(self, tag: str) -> Any:
        # A search covers one instance, and the sampler may have looked the backend up by name.
        service = self.backend.service
        for instance in {each._instance for each in (self.backend, service.backend(self.name))}:
            if jobs := service.jobs(limit=1, job_tags=[tag], instance=instance):
                return jobs[0]
        return None


def _with_parameter(circuit: Any, angles: Array) -> tuple[Any, Array]:
    """Only a circuit with a parameter has rows, so a fixed one gets a first rz(0)."""
    from qiskit.circuit import Parameter

    if circuit.parameters:
        return circuit, angles
    padded = circuit.copy_empty_like()
    padded.rz(Parameter("idle"), circuit.data[-1].qubits[0])
    return padded.compose(circuit), np.zeros((len(angles), 1))


def is_ibms(given: Any, kind: str) -> bool:
    """`isinstance` for a class of qiskit-ibm-runtime, whose import takes seconds."""
    return any(
        base.__name__ == kind and base.__module__.startswith("qiskit_ibm_runtime.")
        for base in type(given).__mro__
    )


def backend_of(mode: Any) -> Any:
    """The backend itself, or that of a `Batch` or a `Session`."""
    if not is_ibms(mode, "Session"):
        return mode
    from qiskit_ibm_runtime import SamplerV2

    return SamplerV2(mode=mode).backend()  # a session's own `backend()` is only a name
