"""`device=backend`: any Qiskit backend, through its sampler."""

from functools import cache, partial
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import check_per_client, for_client
from qsd_flower.devices.device import SimulatedDevice
from qsd_flower.devices.sampling import misread, mixture_of
from qsd_flower.errors import InputError
from qsd_flower.quantum.circuit import Circuit

# With noise, Aer seeds shot j of experiment i with seed + 2113 i + j: more shots would overlap.
MAX_SHOTS = 2048


class BackendDevice(SimulatedDevice):
    """`backend` names one of IBM's offline snapshots, or one per lab.

    A subclass reaches any other backend by overriding `load_backend`.
    """

    backend: str | list[str] = ""

    def load_backend(self, client: int) -> Any:
        return load_snapshot(for_client(self.backend, client))

    def make_sampler(self, backend: Any, seed: int) -> Any:
        """A `BaseSamplerV2`. A simulator must use `seed`, or its shots repeat from job to job."""
        from qiskit.primitives import BackendSamplerV2

        if type(backend).__name__ == "IBMBackend":  # IBM's hardware runs only its own sampler
            from qiskit_ibm_runtime import SamplerV2

            return SamplerV2(mode=backend)
        return BackendSamplerV2(backend=backend, options={"seed_simulator": seed})

    def check(self, circuit: Circuit, clients: int) -> None:
        check_per_client(self.backend, clients, "device.backend")
        for backend in map(self.load_backend, range(clients)):
            if backend.num_qubits < circuit.qubits:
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
        uniform = partial(rng.random, len(labels), np.float32)
        columns = mixture_of((self.source,), circuit.qubits).draw(labels, uniform)
        settings, setting_of_shot, remaining = np.unique(
            np.column_stack([columns, angles]), axis=0, return_inverse=True, return_counts=True
        )
        by_setting = np.argsort(setting_of_shot, kind="stable")
        ends = remaining.cumsum()
        outcomes = np.empty(len(labels), np.uint8)
        # Copies at one setting share a circuit. Powers of two keep the jobs few and waste no shot.
        while remaining.any():
            shots = min(1 << int(remaining.max()).bit_length() - 1, MAX_SHOTS)
            rows = np.flatnonzero(remaining >= shots)
            places = (ends - remaining)[rows, None] + np.arange(shots)
            outcomes[by_setting[places]] = self._sample(circuit, settings[rows], shots, rng)
            remaining[rows] -= shots
        return misread(outcomes, circuit, self.source.flip_probabilities, lambda _bit: uniform())

    def _sample(
        self, circuit: Circuit, settings: Array, shots: int, rng: np.random.Generator
    ) -> Array:
        """Sorted rows of (state, *angles) → outcomes (rows, shots)."""
        pubs = [
            (self._transpile(circuit, int(column)), settings[settings[:, 0] == column, 1:])
            for column in np.unique(settings[:, 0])
        ]
        sampler = self.make_sampler(self.loaded, int(rng.integers(2**62)))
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
