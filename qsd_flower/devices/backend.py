"""`device=backend`: any Qiskit backend."""

import hashlib
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import check_per_client, for_client
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.devices.jobs import Ticket
from qsd_flower.devices.journal import Journal
from qsd_flower.devices.packing import Load, pack
from qsd_flower.devices.queues import (
    IbmQueue,
    Queue,
    RunQueue,
    SamplerQueue,
    Work,
    backend_of,
    is_ibms,
)
from qsd_flower.devices.request import Request
from qsd_flower.devices.sampling import misread, mixture_of
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit


class BackendDevice(SimulatedDevice):
    """`backend` names one of IBM's offline snapshots, or one per lab.

    A subclass reaches any other backend, `Batch` or `Session` by overriding `load_backend`.
    """

    is_queued: ClassVar[bool] = True
    backend: str | list[str] = ""

    def load_backend(self, client: int) -> Any:
        return load_snapshot(for_client(self.backend, client))

    def make_sampler(self, backend: Any, seed: int) -> Any:
        """A `BaseSamplerV2` to use in place of `backend.run`, or None.

        `backend` is what `load_backend` gave.
        A simulator must use `seed`, or its shots repeat from job to job.
        """
        if is_ibms(backend_of(backend), "IBMBackend"):  # IBM's hardware runs only its own sampler
            from qiskit_ibm_runtime import SamplerV2

            return SamplerV2(mode=backend)
        return None

    @property
    def jobs_per_request(self) -> int:
        """The most on the first lab's backend, unless its limits force more."""
        return self._queue(0).limits.jobs

    def check(self, circuit: Circuit, clients: int) -> None:
        check_per_client(self.backend, clients, "device.backend")
        for backend in (backend_of(self.load_backend(client)) for client in range(clients)):
            if backend.num_qubits is not None and backend.num_qubits < circuit.qubits:
                raise InputError(
                    f"device.backend: the circuit needs {circuit.qubits} qubits, and "
                    f"{backend.name} has {backend.num_qubits}"
                )

    def open(self, client: int) -> None:
        self.queue = self._queue(client)
        self.transpiled: dict[tuple[Circuit, int], Any] = {}
        self.layouts: dict[Circuit, list[int] | None] = {}

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        return self._shoot(circuit, labels, angles, rng, Journal(), "")

    def take(self, request: Request) -> Array:
        if type(self).measure is not BackendDevice.measure:
            return super().take(request)
        labels, angles = request.each_shot()
        return self._shoot(
            request.circuit, labels, angles, request.rng, request.journal, request.name
        )

    def _queue(self, client: int) -> Queue:
        mode = self.load_backend(client)
        backend, make_sampler = backend_of(mode), partial(self.make_sampler, mode)
        if (sampler := make_sampler(0)) is None:
            return RunQueue(backend)
        is_remote = is_ibms(backend, "IBMBackend") and hasattr(sampler, "mode")
        return (IbmQueue if is_remote else SamplerQueue)(backend, make_sampler)

    def _shoot(
        self,
        circuit: Circuit,
        labels: Array,
        angles: Array,
        rng: np.random.Generator,
        journal: Journal,
        name: str,
    ) -> Array:
        def uniform(_bit: int = 0) -> Array:
            return rng.random(len(labels), np.float32)

        columns = mixture_of((self.source,), circuit.qubits).draw(labels, uniform)
        settings, setting_of_shot, counts = np.unique(
            np.column_stack([columns, angles]), axis=0, return_inverse=True, return_counts=True
        )
        loads, tickets = pack(counts, self.queue.limits), []
        for index, load in enumerate(loads):
            work = self._work(circuit, settings[load.rows], load.shots, rng)
            job_name = f"{name}-{index}-{self._digest(settings, load)}"
            tickets.append(Ticket(self.queue, work, journal, job_name))
        for ticket in tickets:  # all of them wait in the queue together
            ticket.send()
        taken = np.concatenate([rng.permuted(each.collect(), axis=1).ravel() for each in tickets])
        setting_of_taken = np.concatenate([load.rows.repeat(load.shots) for load in loads])
        outcomes = np.empty(len(labels), np.min_scalar_type(len(circuit.answers) - 1))
        places = np.argsort(setting_of_shot.ravel(), kind="stable")  # 2-D in NumPy 2.0.0
        outcomes[places] = taken[np.argsort(setting_of_taken, kind="stable")]
        return misread(outcomes, circuit, self.source.flip_probabilities, uniform)

    def _digest(self, settings: Array, load: Load) -> str:
        """So that a restart on another backend never reads a job as one of its own."""
        content = f"{self.queue.name} {load.shots}".encode() + settings[load.rows].tobytes()
        return hashlib.sha256(content).hexdigest()[:8]

    def _work(
        self, circuit: Circuit, settings: Array, shots: int, rng: np.random.Generator
    ) -> Work:
        """From sorted rows of (state, *angles)."""
        pubs = []
        for column in np.unique(settings[:, 0]):
            transpiled = self._transpile(circuit, int(column))
            # Transpiling drops a rotation that cannot change the outcome, and its angle with it.
            kept = [1 + parameter.index for parameter in transpiled.parameters]
            pubs.append((transpiled, settings[settings[:, 0] == column][:, kept]))
        return Work(pubs, shots, seed=int(rng.integers(2**62)))

    def _transpile(self, circuit: Circuit, column: int) -> Any:
        """Preparation and measurement, on the same physical qubits for every state."""
        from qiskit import transpile
        from qiskit.circuit.library import StatePreparation

        from qsd_flower.quantum.qiskit_circuits import to_qiskit

        if (circuit, column) not in self.transpiled:
            measuring = to_qiskit(circuit)
            ket = mixture_of((self.source,), circuit.qubits).kets[: 2**circuit.data_qubits, column]
            whole = measuring.copy_empty_like()
            whole.append(StatePreparation(ket), range(circuit.data_qubits))
            whole.barrier()
            whole.compose(measuring, inplace=True)
            if circuit not in self.layouts:
                layout = transpile(measuring, self.queue.backend, seed_transpiler=0).layout
                self.layouts[circuit] = layout and layout.initial_index_layout(filter_ancillas=True)
            self.transpiled[circuit, column] = transpile(
                whole, self.queue.backend, initial_layout=self.layouts[circuit], seed_transpiler=0
            )
        return self.transpiled[circuit, column]


class GivenBackends(BackendDevice):
    """Backends, batches or sessions passed from Python: one for all labs, or one per lab."""

    def use(self, backends: Any) -> "GivenBackends":
        self.given = backends
        return self

    def load_backend(self, client: int) -> Any:
        return for_client(self.given, client)


@cache
def load_snapshot(name: str) -> Any:
    """One of the calibration snapshots that qiskit-ibm-runtime ships; nothing is contacted."""
    try:
        from qiskit_ibm_runtime import fake_provider
    except ImportError:
        raise InputError("IBM's snapshots need the extra: pip install 'qsd-flower[ibm]'") from None
    snapshots = {
        kind.backend_name: kind
        for kind in vars(fake_provider).values()
        if getattr(kind, "backend_name", None)
    }
    if name not in snapshots:
        raise InputError(f"device.backend: expected a snapshot such as fake_manila, got {name!r}")
    return snapshots[name]()
