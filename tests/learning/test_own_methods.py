"""Settings and classes that the user names are the ones that run."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import DensityMatrix
from scipy.optimize import minimize
from support import random_states

from qsd_flower import InputError, QsdError
from qsd_flower.components import find_class
from qsd_flower.devices.device import Device
from qsd_flower.errors import one_line
from qsd_flower.learning.methods.fedavg import AngleAveraging
from qsd_flower.learning.methods.method import Learned, Method
from qsd_flower.learning.methods.tomography import Tomography
from qsd_flower.quantum.noise import Channel

FEDAVG = dict(  # noqa: C408
    lr=0.1, gradient="auto", shots=1, optimizer="adam", average="mean", trim=0, momentum=0
)


@pytest.mark.parametrize(
    ("base", "fields", "clients"), [(Tomography, {"shots": 2}, 10), (AngleAveraging, FEDAVG, 1)]
)
def test_a_subclass_is_never_swapped_for_a_stock_class(run, base, fields, clients):
    class Stubborn(base):
        def learned(self, task, state):
            return Learned(angles=np.full((1, *task.angles_shape), 2.0))

    assert run(method=Stubborn(**fields), clients=clients, samples=5).rounds.theta.eq(2).all()


def test_a_lone_lab_keeps_its_optimizer(run):
    short, long = (run(clients=1, sync_every=steps, repeats=3000) for steps in (1, 100))
    assert short.angular_distance.mean == pytest.approx(long.angular_distance.mean, abs=0.03)


@pytest.mark.parametrize(
    ("words", "gradient"),
    [
        ("", "gated"),
        ("noise.p=0.3 method=local", "gated"),
        ("problem.priors=[0.8,0.2]", "two_shot"),
        ("noise.damping=0.2", "two_shot"),
        ("problem=two_states", "two_shot"),
        ("device=backend method=fedavg clients=1 test_shots=2", "two_shot"),
        ("problem.priors=[0.8,0.2] method.gradient=gated", "gated"),
    ],
)
def test_gated_is_the_default_on_the_papers_problem_only(run, words, gradient):
    assert run(*words.split(), samples=1).config["method"]["gradient"] == gradient


def test_the_default_finds_the_angle_at_unequal_priors(run):
    settings = {"problem.priors": [0.8, 0.2], "sigma": 0, "repeats": 500, "samples": 300}
    assert run(**settings).angular_distance.mean < 0.1
    assert run("method.gradient=gated", **settings).angular_distance.mean > 0.25


def test_tomography_fits_the_circuit_that_the_user_names(run, rng):
    states, angles = random_states(rng, 3, 4, rank=1), ParameterVector("t", 4)
    circuit = QuantumCircuit(2)
    circuit.rx(angles[0], 0)
    circuit.cx(0, 1)
    circuit.rz(angles[1], 1)
    circuit.ry(angles[2], 1)
    circuit.ry(angles[3], 0)

    def success(at):
        outputs = [DensityMatrix(s).evolve(circuit.assign_parameters(at)) for s in states]
        return sum(outputs[outcome % 3].probabilities()[outcome] for outcome in range(4)) / 3

    best = max(-minimize(lambda at: -success(at), start).fun for start in rng.uniform(0, 6, (8, 4)))
    settings = {"problem": states, "method": "tomography", "sigma": 0, "samples": 400, "repeats": 8}
    fitted = run(ansatz=circuit, sync_every=100, **settings)
    assert best - 0.01 < fitted.success_probability.mean <= best + 1e-6
    assert fitted.summary["reachable_success"] == pytest.approx(best, abs=1e-4)
    assert run(sync_every=400, **settings).success_probability.mean > best + 0.03


def test_tomography_with_a_circuit_that_cannot_tell_the_states_apart(run):
    circuit = QuantumCircuit(2)
    circuit.rz(ParameterVector("t", 1)[0], 0)
    result = run(problem=["++", "+-", "-+", "--"], ansatz=circuit, method="tomography", repeats=3)
    assert result.success_probability.mean == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("base", "missing"), [(Method, "aggregate"), (Device, "measure"), (Channel, "kraus")]
)
def test_the_base_classes_are_abstract(base, missing):
    with pytest.raises(TypeError, match=missing):
        base()
    with pytest.raises(InputError, match=f"must define {missing}"):
        find_class(f"{base.__module__}.{base.__name__}", base, "key")


def test_an_error_shows_the_users_line(run):
    class Careless(AngleAveraging):
        def adds(self, task):
            return False

        def aggregate(self, task, state, replies, priors):
            return {"theta": np.linalg.inv(replies["theta"])}

    with pytest.raises(np.linalg.LinAlgError) as caught:
        run(method=Careless(**FEDAVG))
    assert "test_own_methods.py, line" in one_line(caught.value)
    assert 'aggregate: return {"theta": np.linalg.inv(replies["theta"])}' in one_line(caught.value)


@pytest.mark.parametrize(
    ("name", "returned", "message"),
    [
        ("train", {"theta": np.ones(3)}, r"'theta' must have shape \(10, 50, 1\), got \(3,\)"),
        ("train", {"angle": np.ones(3)}, r"must be \['theta'\], got \['angle'\]"),
        ("train", [np.ones(3)], "must return a dict of arrays, got list"),
        ("instruct", {"theta": np.ones((50, 1))}, r"\(1, ...\) or \(10, ...\), got \(50, 1\)"),
        ("learned", Learned(np.ones((50, 1))), r"shape \(1, 50, 1\), got \(50, 1\)"),
    ],
)
def test_a_wrong_shape_is_shown_beside_the_right_one(run, name, returned, message):
    class Misshapen(AngleAveraging): ...

    setattr(Misshapen, name, lambda *_: returned)
    with pytest.raises(QsdError, match=message):
        run(method=Misshapen(**FEDAVG))
