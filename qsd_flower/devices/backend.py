"""`device=backend`: any Qiskit backend."""

from functools import cache
from typing import Any, ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import check_per_client, for_client
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.devices.sampling import misread, mixture_of
from qsd_flower.errors import InputError, QsdError
from qsd_flower.quantum.circuit import Circuit

# With noise, Aer seeds shot j of experiment i with seed + 2113 i + j: more shots would overlap.
MAX_SHOTS = 2048


class BackendDevice(SimulatedDevice):
    """`backend` names one of IBM's offline snapshots, or one per lab.

    A subclass reaches any other backend by overriding `load_backend`.
    """

    is_queued: ClassVar[bool] = True
    backend: str | list[str] = ""

    def load_backend(self, client: int) -> Any:
        return load_snapshot(for_client(self.backend, client))

    def make_sampler(self, backend: Any, seed: int) -> Any:
        """A `BaseSamplerV2` to use in place of `backend.run`, or None.

        A simulator must use `seed`, or its shots repeat from job to job.
        """
        if type(backend).__name__ == "IBMBackend":  # IBM's hardware runs only its own sampler
            from qiskit_ibm_runtime import SamplerV2

            return SamplerV2(mode=backend)
        return None

    def check(self, circuit: Circuit, clients: int) -> None:
        check_per_client(self.backend, clients, "device.backend")
        for backend in map(self.load_backend, range(clients)):
            if backend.num_qubits is not None and backend.num_qubits < circuit.qubits:
                raise InputError(
                    f"device.backend: the circuit needs {circuit.qubits} qubits, and "
                    f"{backend.name} has {backend.num_qubits}"
                )

    def open(self, client: int) -> None:
        self.loaded = self.load_backend(client)
        self.transpiled: dict[tuple[Circuit, int], Any] = {}
        self.layouts: dict[Circuit, list[int] | None] = {}

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        def uniform(_bit: int = 0) -> Array:
            return rng.random(len(labels), np.float32)

        columns = mixture_of((self.source,), circuit.qubits).draw(labels, uniform)
        settings, setting_of_shot, remaining = np.unique(
            np.column_stack([columns, angles]), axis=0, return_inverse=True, return_counts=True
        )
        by_setting = np.argsort(setting_of_shot.ravel(), kind="stable")  # 2-D in NumPy 2.0.0
        ends = remaining.cumsum()
        outcomes = np.empty(len(labels), np.uint8)
        # Copies at one setting share a circuit. Powers of two keep the jobs few and waste no shot.
        while remaining.any():
            shots = min(1 << int(remaining.max()).bit_length() - 1, MAX_SHOTS)
            rows = np.flatnonzero(remaining >= shots)
            places = (ends - remaining)[rows, None] + np.arange(shots)
            outcomes[by_setting[places]] = self._sample(circuit, settings[rows], shots, rng)
            remaining[rows] -= shots
        return misread(outcomes, circuit, self.source.flip_probabilities, uniform)

    def _sample(
        self, circuit: Circuit, settings: Array, shots: int, rng: np.random.Generator
    ) -> Array:
        """Sorted rows of (state, *angles) → outcomes (rows, shots)."""
        pubs = []
        for column in np.unique(settings[:, 0]):
            transpiled = self._transpile(circuit, int(column))
            # Transpiling drops a rotation that cannot change the outcome, and its angle with it.
            kept = [1 + parameter.index for parameter in transpiled.parameters]
            pubs.append((transpiled, settings[settings[:, 0] == column][:, kept]))
        sampler = self.make_sampler(self.loaded, _fresh_seed(rng))
        if sampler is None:
            bound = [whole.assign_parameters(row) for whole, rows in pubs for row in rows]
            return run_circuits(self.loaded, bound, shots, rng)
        results = sampler.run(pubs, shots=shots).result()
        return np.concatenate([result.data.c.array[..., -1] for result in results])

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
                layout = transpile(measuring, self.loaded, seed_transpiler=0).layout
                self.layouts[circuit] = layout and layout.initial_index_layout(filter_ancillas=True)
            self.transpiled[circuit, column] = transpile(
                whole, self.loaded, initial_layout=self.layouts[circuit], seed_transpiler=0
            )
        return self.transpiled[circuit, column]


class GivenBackends(BackendDevice):
    """Backend objects passed from Python: one for all labs, or one per lab."""

    def use(self, backends: Any) -> "GivenBackends":
        self.given = backends
        return self

    def load_backend(self, client: int) -> Any:
        return for_client(self.given, client)


def run_circuits(backend: Any, circuits: list[Any], shots: int, rng: np.random.Generator) -> Array:
    """Outcomes (circuits, shots): the counts, which every backend returns, in random order."""
    size = backend.max_circuits or len(circuits)
    batches = [circuits[start : start + size] for start in range(0, len(circuits), size)]
    jobs = [backend.run(batch, shots=shots, seed_simulator=_fresh_seed(rng)) for batch in batches]
    rows = []
    for batch, job in zip(batches, jobs, strict=True):
        result = job.result()
        if not result.success:
            raise QsdError(f"a job on {backend.name} failed: {result.status!s:.200}")
        for index in range(len(batch)):
            counts = result.get_counts(index).int_outcomes()
            if (total := sum(counts.values())) != shots:
                raise QsdError(f"{backend.name} returned {total} shots, but was asked for {shots}")
            rows.append(np.repeat(*np.transpose(sorted(counts.items()))))
    return rng.permuted(rows, axis=1)


def _fresh_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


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
