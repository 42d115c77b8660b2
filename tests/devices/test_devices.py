import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, SuperOp
from qiskit_aer import noise as aer_noise
from support import random_states

import qsd_flower
from qsd_flower.devices.aer import AerDevice
from qsd_flower.devices.born import NumpyDevice
from qsd_flower.devices.device import Device
from qsd_flower.quantum import noise
from qsd_flower.quantum.ansatz import Layered, OneQubit
from qsd_flower.quantum.noise import Source
from qsd_flower.quantum.qiskit_circuits import to_qiskit

RY = OneQubit(["ry"]).circuit(1, 2)
CIRCUITS = {
    "ry": RY,
    "rotation": OneQubit(["rz", "ry"]).circuit(1, 2),
    "real_layered": Layered(["ry"], 2, 1, "last").circuit(1, 2),
    "layered": Layered(["rz", "rx"], 2, 1, "cyclic").circuit(2, 2),
}
TILT = QuantumCircuit(1)
TILT.ry(0.4, 0)
CHANNELS = {
    (noise.Depolarizing, 0.3): aer_noise.depolarizing_error(0.4, 1).to_quantumchannel(),
    (noise.AmplitudeDamping, 0.35): aer_noise.amplitude_damping_error(0.35).to_quantumchannel(),
    (noise.Dephasing, 0.2): aer_noise.phase_damping_error(1 - 0.6**2).to_quantumchannel(),
    (noise.OverRotation, 0.4): SuperOp(TILT),
    (noise.ReadoutError, 0.1): aer_noise.pauli_error([("X", 0.1), ("I", 0.9)]).to_quantumchannel(),
}


def qiskit_probabilities(state, channels, circuit, angles):
    state = DensityMatrix(np.pad(state, (0, 2**circuit.qubits - len(state))))
    for key in (key for key in channels if not key[0].at_readout):
        for qubit in range(circuit.data_qubits):
            state = state.evolve(CHANNELS[key], [qubit])
    state = state.evolve(
        to_qiskit(circuit).remove_final_measurements(False).assign_parameters(angles)
    )
    for key in (key for key in channels if key[0].at_readout):
        for qubit in circuit.measured:
            state = state.evolve(CHANNELS[key], [qubit])
    return state.probabilities(list(circuit.measured))


def opened(device, states, channels=()):
    device = device.with_source(Source(np.array(states, complex), channels))
    device.open(0)
    return device


@pytest.mark.parametrize("kind", [AerDevice, NumpyDevice])
@pytest.mark.parametrize("name", CIRCUITS)
@pytest.mark.parametrize("channels", [(), *((key,) for key in CHANNELS), tuple(CHANNELS)])
def test_shots_follow_qiskits_distribution(rng, kind, name, channels):
    circuit, shots = CIRCUITS[name], 12_000
    size = 2**circuit.data_qubits
    states = random_states(rng, 1, size, rank=1) + random_states(rng, 1, size, rank=2)
    settings = rng.uniform(0, 2 * np.pi, (2, circuit.parameters))
    labels, chosen = rng.integers(2, size=(2, shots), dtype=np.uint8)
    outcomes = opened(kind(), states, channels).measure(circuit, labels, settings[chosen], rng)
    for label, setting in np.ndindex(2, 2):
        own = outcomes[(labels == label) & (chosen == setting)]
        expected = qiskit_probabilities(states[label], channels, circuit, settings[setting])
        seen = np.bincount(own, minlength=len(expected)) / len(own)
        assert (
            abs(seen - expected) < 4.5 * np.sqrt(expected * (1 - expected) / len(own)) + 1e-3
        ).all()


@pytest.mark.parametrize("channels", [(), ((noise.Depolarizing, 0.5),)])
@pytest.mark.parametrize("repeats", [50, 400])
def test_aer_shots_are_uncorrelated(channels, repeats):
    """Fair coins, through the random streams that a run uses."""
    from qsd_flower.arrays import keyed_rng

    device = opened(AerDevice(), [np.diag([1, 0])] * 2, channels)
    labels, angles = np.zeros(repeats, np.uint8), np.full((repeats, 1), np.pi / 2)
    clients = []
    for client in range(6):
        streams = [keyed_rng(0, "device", client, round_) for round_ in range(20)]
        clients.append(
            [device.measure(RY, labels, angles, rng) for rng in streams for _ in range(5)]
        )
    coins = 2.0 * np.array(clients) - 1  # (clients, steps, repeats)
    for axis, length in enumerate(coins.shape):
        for lag in range(1, min(length // 2, 70)):
            assert abs((coins * np.roll(coins, lag, axis)).mean()) < 4.5 / np.sqrt(coins.size)
        sums = coins.sum(axis=axis)
        assert sums.var() / length == pytest.approx(1, abs=4.5 * np.sqrt(2 / sums.size))
    shifted = np.roll(coins, (1, 1), (1, 2))
    assert abs((coins * shifted).mean()) < 4.5 / np.sqrt(coins.size)


@pytest.mark.parametrize("p", [0, 0.5])
def test_runs_on_aer_and_numpy_agree_in_mean_and_variance(run, p):
    settings = {"clients": 3, "samples": 20, "repeats": 3000, "noise.p": p, "method.lr": 0.3}
    last = [run(device=name, **settings).rounds.query("round == 4") for name in ("aer", "numpy")]
    for column in ("angular_distance", "shots"):
        aer, numpy = (frame[column].to_numpy(float) for frame in last)
        for a, b in [(aer, numpy), ((aer - aer.mean()) ** 2, (numpy - numpy.mean()) ** 2)]:
            assert abs(a.mean() - b.mean()) < 4 * np.sqrt((a.var() + b.var()) / 3000)


@pytest.mark.parametrize("device", ["aer", "numpy"])
def test_a_seed_fixes_the_result(run, device):
    one, again, other = (run(device=device, samples=10, seed=seed).rounds for seed in (3, 3, 4))
    assert one.equals(again)
    assert not np.isin(one.theta, other.theta).any()


def test_a_backend_is_transpiled_without_mixing_up_qubits(rng):
    from qiskit.providers.fake_provider import GenericBackendV2

    from qsd_flower.devices.backend import GivenBackends

    line = [[3, 1], [1, 3], [1, 4], [4, 1], [4, 0], [0, 4], [0, 2], [2, 0]]
    backend = GenericBackendV2(5, coupling_map=line, noise_info=False, seed=1)
    circuit, channels = CIRCUITS["layered"], tuple(CHANNELS)
    states, angles = random_states(rng, 2, 4, rank=1), rng.uniform(0, 6, circuit.parameters)
    labels = rng.integers(2, size=20_000, dtype=np.uint8)
    device = opened(GivenBackends().use(backend), states, channels)
    outcomes = device.measure(circuit, labels, np.tile(angles, (len(labels), 1)), rng)
    for label, state in enumerate(states):
        seen = np.bincount(outcomes[labels == label], minlength=8) / (labels == label).sum()
        np.testing.assert_allclose(
            seen, qiskit_probabilities(state, channels, circuit, angles), atol=0.02
        )


def test_labs_learn_on_their_own_ibm_snapshots(run):
    words = ["device=backend", "device.backend=[fake_manila,fake_lima]", "method=tomography"]
    settings = {"clients": 2, "samples": 200, "sync_every": 100, "sigma": 0, "repeats": 12}
    result = run(*words, **settings)
    assert 0.01 < result.angular_distance.mean < 0.12
    assert result.rounds.query("round == 2").theta.nunique() == 12
    assert result.shots == 800


def test_a_device_that_breaks_the_protocol_is_named():
    class Broken(Device):
        def measure(self, circuit, labels, angles, rng):
            return np.full(len(labels), 2)

    with pytest.raises(qsd_flower.QsdError, match="Broken must return 50 integers from 0 to 1"):
        qsd_flower.run(device=Broken(), repeats=25)
