import numpy as np
import pytest
from support import random_states, success, success_on_aer

import qsd_flower


@pytest.mark.parametrize(("dimension", "device"), [(3, "aer"), (3, "numpy"), (5, "numpy")])
def test_tomography_learns_a_qudits_measurement(run, rng, dimension, device):
    states = dict(zip("abc", random_states(rng, 3, dimension, rank=1), strict=True))
    settings = {"sigma": 0, "samples": 1000, "sync_every": 500, "repeats": 3, "noise.p": 0.2}
    result = run(problem=states, method="tomography", device=device, **settings)
    shift, clock = (
        np.roll(np.eye(dimension), 1, 0),
        np.exp(2j * np.pi * np.arange(dimension) / dimension),
    )
    weyl = [
        np.linalg.matrix_power(shift, a) * clock**b for a, b in np.ndindex(dimension, dimension)
    ]
    noisy = {
        label: 0.8 * state + 0.2 * np.mean([w @ state @ w.conj().T for w in weyl[1:]], axis=0)
        for label, state in states.items()
    }
    assert result.optimal_success == pytest.approx(qsd_flower.solve(noisy).success_probability)
    assert result.optimal_success - result.success_probability.mean < 0.005
    first = result.rounds.query("round == 2").success_probability.iloc[0]
    assert success(result.measurement.povm, list(noisy.values())) == pytest.approx(first)
    outcomes = qsd_flower.files.read_document(result.out / "measurement.json")["outcomes"]
    sampled = success_on_aer(result.out / "measurement.qasm", outcomes, noisy, [1 / 3] * 3, 10_000)
    assert sampled == pytest.approx(first, abs=0.012)


def test_a_circuit_learns_on_a_qutrit(run, rng):
    result = run(problem=random_states(rng, 2, 3, rank=1), method="balanced", repeats=5)
    assert result.measurement.povm.shape == (2, 3, 3)
    assert result.optimal_success - result.success_probability.mean < 0.03


def test_a_qubits_channel_is_refused_on_a_qudit(run):
    with pytest.raises(qsd_flower.InputError, match="AmplitudeDamping acts on qubits"):
        run("noise.damping=0.1", problem=[[1, 0, 0], [0, 1, 0]])
