import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qsd_flower
from qsd_flower.devices.born import NumpyDevice
from qsd_flower.devices.device import Device
from qsd_flower.errors import InputError
from qsd_flower.reporting.describe import describe_run
from tests.federating import federate

QUICK = {"method": "tomography", "clients": 2, "samples": 60, "sync_every": 30, "repeats": 1}


class Hidden(Device):
    """Two states of the x-z plane, shrunk, behind a detector that misreads."""

    offset: float = 0.7
    length: float = 0.8
    flip: float = 0.1

    def ones(self, labels, theta):
        mean = self.length * np.cos(labels * 1.3 + self.offset + theta)
        return (1 - (1 - 2 * self.flip) * mean) / 2

    def measure(self, circuit, labels, angles, rng):
        return rng.random(len(labels)) < self.ones(labels, angles[:, 0])


class Unproven(NumpyDevice):
    """A subclass is not taken to be exact."""


def test_the_interval_covers_the_true_success(run, rng):
    covered = 0
    for seed in range(200):
        device = Hidden(*rng.uniform([-3, 0.3, 0], [3, 1, 0.2]).tolist())
        result = run(
            device=device, seed=seed, out=str(seed), **QUICK, **{"problem.priors": [0.3, 0.7]}
        )
        ones = device.ones(np.arange(2), result.rounds.theta.iloc[-1])
        low, high = result.success_probability.ci95
        covered += low <= 0.3 * (1 - ones[0]) + 0.7 * ones[1] <= high
    assert covered >= 180


def test_undeclared_states_score_nothing():
    result = qsd_flower.run(device=Hidden(), **QUICK)
    assert result.angular_distance is result.optimal_success is result.shot_noise_bound is None
    assert (result.shots, result.test_shots) == (240, 2000)
    assert result.rounds.success_probability.notna().tolist() == [False, True]
    assert "optimum" not in describe_run(result)
    assert qsd_flower.report(result).exists()
    with pytest.raises(InputError, match="neither declared nor estimated"):
        qsd_flower.compile(result)


def test_a_named_problem_has_its_optimum(run):
    result = run(device=Hidden(), problem="zero_plus", **QUICK)
    assert result.optimal_success == pytest.approx(0.8536, abs=1e-4)
    assert result.angular_distance


def test_labels_need_a_device_of_ones_own(run):
    problem = {"labels": ["a", "b"], "dimension": 2, "priors": [0.4, 0.6]}
    result = run(device=Hidden(), problem=problem, ansatz="ry", **QUICK)
    assert (result.measurement.labels, result.optimal_success) == (("a", "b"), None)
    with pytest.raises(InputError, match="must be given the states"):
        run("problem.labels=[a,b]")


@pytest.mark.parametrize("problem", ["trine", {"a": "r", "b": "+"}])
@pytest.mark.parametrize("device", ["numpy", Unproven()])
def test_success_is_that_of_the_exported_circuit_with_readout(run, problem, device):
    settings = QUICK | {"noise.readout": [0.1, 0.2], "test_shots": 100_000}
    result = run(problem=problem, device=device, **settings)
    kets = [[1, 0], [0.5, 0.75**0.5], [-0.5, 0.75**0.5]]
    kets = kets if problem == "trine" else [Statevector.from_label(one).data for one in "r+"]
    circuit = result.measurement.circuit.remove_final_measurements(inplace=False)
    size, expected = 2**circuit.num_qubits, 0
    wrong = np.bitwise_count(np.arange(size)[:, None] ^ np.arange(size))
    misread = sum(p**wrong * (1 - p) ** (circuit.num_qubits - wrong) for p in (0.1, 0.2)) / 2
    for label, ket in zip(result.measurement.labels, kets, strict=True):
        read = Statevector(np.pad(ket, (0, size - 2))).evolve(circuit).probabilities() @ misread
        expected += (
            read @ [one == label for one in result.measurement.outcomes.values()] / len(kets)
        )
    expected = pytest.approx(expected, abs=1e-5 if device == "numpy" else 0.007)
    assert result.success_probability.mean == expected
    assert result.summary["circuit"]["success_probability"] == expected


def test_readout_limits_exact_success(run):
    noisy = {"method": "tomography", "noise.readout": 0.2}
    result = run(**noisy)
    assert result.summary["reachable_success"] == pytest.approx(0.5 + 0.6 * 2**0.5 / 4)
    assert 0.70 < result.success_probability.mean < 0.7122
    assert run(score_on="noiseless", **noisy).success_probability.mean > 0.84


@pytest.mark.parametrize("shots", [120, 200])
def test_a_labs_limit_shortens_the_test(shots):
    own = {"device._target_": f"{__name__}.Hidden", "shots": shots}
    nodes = [{"partition-id": lab} | own for lab in range(3)]
    rounds, notices = federate("method=tomography", nodes=nodes)
    assert [scores.success_probability for scores in rounds] == [None] * 3
    assert "no usable reply" not in notices
