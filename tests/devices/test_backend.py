import numpy as np
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit.providers import BackendV2, Options
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error
from support import random_states

from qsd_flower import QsdError
from qsd_flower.devices.backend import GivenBackends
from qsd_flower.devices.packing import Limits, pack
from qsd_flower.quantum.ansatz import Layered, OneQubit
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.noise import Source
from qsd_flower.quantum.qiskit_circuits import to_qiskit

RY = OneQubit(["ry"]).circuit(1, 2)
ZERO = [np.diag([1, 0])] * 2


class CountsOnly(BackendV2):
    """Returns no memory, and takes at most `max_circuits` in a job."""

    max_circuits = None
    target = GenericBackendV2(3, noise_info=False, seed=1).target

    def __init__(self, max_circuits=None, stops_at=10**6):
        super().__init__(name="counts_only")
        self.max_circuits, self.stops_at, self.jobs = max_circuits, stops_at, []
        self.simulator = AerSimulator()

    @classmethod
    def _default_options(cls):
        return Options(shots=1024, seed_simulator=None)

    def run(self, circuits, shots, seed_simulator, **_):
        assert len(circuits) <= (self.max_circuits or len(circuits))
        self.jobs.append((len(circuits), shots))
        shots = min(shots, self.stops_at)
        return self.simulator.run(circuits, shots=shots, seed_simulator=seed_simulator)


BACKENDS = {
    "counts_only": CountsOnly,
    "one_circuit_a_job": lambda: CountsOnly(max_circuits=1),
    "three_circuits_a_job": lambda: CountsOnly(max_circuits=3),
    "basic": BasicSimulator,
}


@pytest.fixture(params=BACKENDS)
def backend(request):
    return BACKENDS[request.param]()


def opened(backend, states, kind=GivenBackends):
    device = kind().use(backend).with_source(Source(np.array(states, complex), ()))
    device.open(0)
    return device


def assert_born_rule(device, circuit, states, rng):
    settings = rng.uniform(0, 6, (2, circuit.parameters))
    labels, chosen = rng.integers(2, size=(2, 8000))
    outcomes = device.measure(circuit, labels, settings[chosen], rng)
    gates = to_qiskit(circuit).remove_final_measurements(inplace=False)
    for label, setting in np.ndindex(2, 2):
        final = DensityMatrix(states[label]).evolve(gates.assign_parameters(settings[setting]))
        own, expected = outcomes[(labels == label) & (chosen == setting)], final.probabilities()
        seen = np.bincount(own, minlength=len(expected)) / len(own)
        np.testing.assert_allclose(seen, expected, atol=4.5 * 0.5 / np.sqrt(len(own)))


@pytest.mark.parametrize("rotations", [["rz", "ry"], ["ry", "rz"]])  # a last rz is transpiled away
def test_shots_follow_qiskits_distribution(rng, backend, rotations):
    circuit, states = Layered(rotations, 2, 0, "last").circuit(2, 2), random_states(rng, 2, 4, 2)
    assert_born_rule(opened(backend, states), circuit, states, rng)


def test_a_subclass_can_bring_a_sampler(rng):
    class Sampled(GivenBackends):
        def make_sampler(self, backend, seed):
            return StatevectorSampler(seed=np.random.default_rng(seed))

    circuit, states = OneQubit(["rx", "rz"]).circuit(1, 2), random_states(rng, 2, 2)
    assert_born_rule(opened(CountsOnly(stops_at=1), states, Sampled), circuit, states, rng)


def test_shots_are_independent_within_a_circuit_and_across_jobs(rng, backend):
    """Fair coins: sums over circuits, and over runs of shots, have the binomial variance."""
    circuits, shots = 64, 128
    angles = np.repeat(np.pi / 2 + 1e-9 * np.arange(circuits), shots)[:, None]
    outcomes = opened(backend, ZERO).measure(RY, np.zeros(len(angles), int), angles, rng)
    coins = 2.0 * outcomes.reshape(circuits, shots) - 1
    assert abs(coins.mean()) < 4.5 / np.sqrt(coins.size)
    for groups in (coins, coins.T, coins.reshape(-1, 8)):
        variance = groups.sum(axis=1).var() / groups.shape[1]
        assert variance == pytest.approx(1, abs=4.5 * np.sqrt(2 / len(groups)))


def test_a_seed_fixes_the_shots(backend):
    device, labels, angles = opened(backend, ZERO), np.zeros(200, int), np.ones((200, 1))
    one, again, other = (
        device.measure(RY, labels, angles, np.random.default_rng(seed)) for seed in (3, 3, 4)
    )
    assert one.tolist() == again.tolist() != other.tolist()


def test_missing_shots_are_an_error(rng):
    device = opened(CountsOnly(stops_at=10), ZERO)
    with pytest.raises(QsdError, match="counts_only returned 10 shots, but was asked for 64"):
        device.measure(RY, np.zeros(64, int), np.ones((64, 1)), rng)


def test_labs_learn_on_the_basic_simulator(run):
    settings = {"clients": 2, "samples": 400, "sync_every": 400, "sigma": 0, "repeats": 8}
    result = run(device=BasicSimulator(), method="tomography", **settings)
    assert 0 < result.angular_distance.mean < 0.12


@pytest.mark.parametrize(
    "limits",
    [Limits(1), Limits(2), Limits(2, shots=7), Limits(2, circuits=3), Limits(1, executions=500)],
)
def test_packing_wastes_no_shot_and_keeps_to_the_limits(rng, limits):
    for scale in [1, 1, 1, 6, 13]:
        counts = scale * rng.integers(1, 300, rng.integers(1, 12))
        loads = pack(counts, limits)
        taken = np.concatenate([load.rows.repeat(load.shots) for load in loads])
        assert np.bincount(taken).tolist() == counts.tolist()
        for load in loads:
            assert load.shots <= limits.shots
            assert len(load.rows) <= min(limits.circuits, limits.executions // load.shots)
        if min(limits.circuits, limits.executions) > counts.sum():
            assert len(loads) <= limits.jobs


def test_a_request_of_mixed_states_takes_two_jobs_and_no_spare_shot(rng):
    backend = CountsOnly()
    device = opened(backend, random_states(rng, 2, 2, 2))
    device.measure(RY, rng.integers(2, size=9001), rng.integers(3, size=(9001, 1)) / 2, rng)
    assert len(backend.jobs) <= device.jobs_per_request == 2
    assert sum(circuits * shots for circuits, shots in backend.jobs) == 9001


def test_a_setting_that_repeats_in_a_noisy_job_has_the_binomial_variance(rng):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(pauli_error([("X", 0.5), ("I", 0.5)]), "measure")
    device, shots, runs = opened(AerSimulator(noise_model=noise), ZERO), 4099, 40
    sums = np.array(
        [
            (2.0 * device.measure(RY, np.zeros(shots, int), np.ones((shots, 1)), rng) - 1).sum()
            for _ in range(runs)
        ]
    )
    assert np.mean(sums**2) / shots == pytest.approx(1, abs=4 * np.sqrt(2 / runs))


@pytest.mark.parametrize("sampled", [False, True])
def test_a_fixed_circuit_on_nine_qubits(rng, sampled):
    class Sampled(GivenBackends):
        def make_sampler(self, backend, seed):
            return StatevectorSampler(seed=np.random.default_rng(seed)) if sampled else None

    circuit = Circuit(1, 9, (Gate("cx", (0, 8)),), tuple(range(9)), (0, 1) * 256)
    device = opened(AerSimulator(), [np.diag([1, 0]), np.diag([0, 1])], Sampled)
    labels = rng.integers(2, size=37)
    outcomes = device.measure(circuit, labels, np.empty((37, 0)), rng)
    assert outcomes.tolist() == (257 * labels).tolist()
