"""`run` and `sweep` for objectives other than the least error."""

import numpy as np
import pytest
from federating import federate
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import DensityMatrix, Statevector

import qsd_flower
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.limited import NeymanPearson
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.reporting.describe import describe_run
from qsd_flower.simulation.figures import measured_figures
from qsd_flower.store.identity import Identities, users_targets

KETS = [Statevector.from_label(name) for name in "0+"]


class Doubled(Linear):
    def table(self, classes):
        return 2 * np.eye(classes)


@pytest.fixture
def run(tmp_path):
    folders = (tmp_path / str(number) for number in range(99))
    return lambda words, **more: qsd_flower.run(
        *words.split(), **{"device": "numpy", "out": next(folders)} | more
    )


def test_minimax_finds_the_helstrom_angle_with_no_prior(run):
    result = run("objective=minimax prior=observed repeats=100")
    assert result.summary["method"] == "tomography"
    assert result.angular_distance.mean < 0.03
    assert result.optimal_value == pytest.approx(np.cos(np.pi / 8) ** 2)


@pytest.mark.parametrize("words", ["", "ansatz=rotation fit_ansatz=false", "privacy.epsilon=2"])
def test_a_limit_holds_on_the_true_states(run, words):
    result = run(
        f"objective=error_limit objective.limit=0.1 noise.p=0.1 repeats=200 sync_every=50 {words}"
    )
    assert result.limit["share_within"] >= 0.9
    assert 0.7 * result.optimal_value < result.value < result.optimal_value


def test_the_figures_are_those_of_the_exported_circuit_behind_the_readout(run):
    result = run("objective=error_limit noise.readout=0.05 repeats=1 sync_every=50")
    measurement, flip = result.measurement, np.array([[0.95, 0.05], [0.05, 0.95]])
    circuit = measurement.circuit.remove_final_measurements(inplace=False)
    assert circuit.num_qubits == 2
    chances = {"A": 0.0, "B": 0.0, None: 0.0}
    right = 0.0
    for ket, label in zip(KETS, measurement.labels, strict=True):
        state = DensityMatrix(Statevector.from_label("0").tensor(ket)).evolve(circuit)
        read = state.probabilities() @ np.kron(flip, flip)
        for answer, chance in zip(measurement.outcomes.values(), read / 2, strict=True):
            chances[answer] += chance
            right += chance * (answer == label)
    assert result.value == pytest.approx(right, abs=1e-6)
    assert result.inconclusive_probability == pytest.approx(chances[None], abs=1e-6)
    assert result.limit["value"] == pytest.approx(1 - right - chances[None], abs=1e-6)


@pytest.mark.parametrize("method", ["balanced", "tomography", "fedavg"])
def test_costs_are_learned_in_any_unit(run, method):
    small, large = (
        run(f"objective=costs objective.costs=[[0,{unit}],[{3 * unit},0]] method={method} sigma=0")
        for unit in (1, 1000)
    )
    assert small.optimal_value == pytest.approx(1 - np.sqrt(10) / 4)
    assert small.value == pytest.approx(small.optimal_value, abs=0.035)
    assert large.value == pytest.approx(1000 * small.value)


def test_exclusion_prints_no_success(run):
    result = run("objective=exclusion problem=trine method=tomography repeats=3 sync_every=100")
    assert result.value < 0.01
    assert "success" not in describe_run(result).lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("objective=unambiguous", "error_limit"),
        ("objective=neyman_pearson objective.limit=0", "above 0"),
        ("objective=minimax method=balanced", "method=tomography"),
        ("objective=minimax ansatz=layered", "fit_ansatz=false"),
    ],
)
def test_what_cannot_be_learned_is_refused(run, words, cause):
    with pytest.raises(InputError, match=cause):
        run(words)


@pytest.mark.parametrize("words", ["", "privacy.epsilon=2"])
def test_a_real_device_measures_the_value_and_the_limit(run, words):
    result = run(
        f"objective=error_limit objective.limit=0.05 clients=2 samples=400 test_shots=4000 {words}",
        device=BasicSimulator(),
    )
    chances = np.array(
        [
            [ket.expectation_value(effect).real for effect in result.measurement.effects]
            for ket in KETS
        ]
    )
    for truth, (low, high) in [
        (chances.trace() / 2, result.value_ci95),
        ((chances[0, 1] + chances[1, 0]) / 2, result.limit["ci95"]),
    ]:
        assert high - low < 0.05
        assert abs(truth - (low + high) / 2) < 1.5 * (high - low)
    assert result.inconclusive_probability == pytest.approx(chances[:, 2].mean(), abs=0.05)


def test_a_measured_interval_is_jeffreys():
    from scipy.stats import beta

    counts, priors = np.array([[[190.0, 10], [80, 120]]]), np.array([0.5, 0.5])
    _, intervals = measured_figures(NeymanPearson(limit=0.1), counts, priors)
    assert intervals["limited"] == pytest.approx(beta.interval(0.95, 10.5, 190.5), abs=0.002)


def test_a_sweep_tells_objectives_and_limits_apart(tmp_path):
    common = {"device": "numpy", "repeats": 3, "sync_every": 50, "out": tmp_path}
    qsd_flower.sweep(objective=["min_error", "minimax"], **common)
    table = qsd_flower.sweep("objective=error_limit", "objective.limit=0.02,0.1", **common).results
    assert list(table["objective"]) == ["min_error", "minimax", "error_limit", "error_limit"]
    assert table["value_mean"][0] == table["success_probability_mean"][0]
    assert table["value_mean"][2] < table["value_mean"][3]


def test_the_objective_is_part_of_a_jobs_identity(run):
    plain, own = (run("repeats=2", objective=one).config for one in ("min_error", Doubled()))
    identities = Identities([plain, own])
    assert identities.of(plain) == identities.of({k: plain[k] for k in plain if k != "objective"})
    assert identities.of(plain) != identities.of(own)
    assert set(own["user_code"]) == set(users_targets(own)) == {"objective"}


def test_an_interrupted_run_resumes_with_the_same_figures(run, tmp_path):
    def stop(row):
        if row["round"] == 2:
            raise KeyboardInterrupt

    words = "objective=error_limit repeats=3 sync_every=25"
    with pytest.raises(KeyboardInterrupt):
        run(words, out=tmp_path / "cut", on_round=stop)
    resumed = run(words, out=tmp_path / "cut").rounds
    assert "limited" in resumed
    assert resumed.equals(run(words).rounds)


def test_masks_change_no_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    masked, plain = (
        federate("objective=error_limit", f"privacy.masks={masks}")[0][-1].figures
        for masks in ("true", "false")
    )
    assert masked["value"].min() > 0
    np.testing.assert_allclose(masked["value"], plain["value"])
