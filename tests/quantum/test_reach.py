import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from support import random_states

from qsd_flower.quantum import reach
from qsd_flower.quantum.ansatz import Layered
from qsd_flower.quantum.ascent import ascend
from qsd_flower.quantum.optimum import optimal_povm, success_probability


def test_many_rosenbrock_valleys_are_climbed_at_once(rng):
    centres = rng.normal(size=(40, 2))

    def function(points, which):
        moved = (points - centres[which]).T
        return -rosen(moved), -rosen_der(moved).T

    points, values = ascend(function, rng.normal(size=(40, 2)), tolerance=1e-7)
    np.testing.assert_allclose(points, centres + 1, atol=1e-5)
    np.testing.assert_allclose(values, 0, atol=1e-10)


def test_the_gradient_is_that_of_the_success(rng):
    circuit = Layered(["rx", "rz", "ry"], 2, 1, "cyclic").circuit(2, 3)
    weighted = np.array([random_states(rng, 3, 4) for _ in range(2)]) / 3
    angles = rng.uniform(0, 6, (2, circuit.parameters))

    def success(at):
        return success_probability(circuit.povm(at, 3), weighted)

    value, gradient = reach.success_and_gradient(circuit, weighted, angles)
    shifts = np.pi / 2 * np.eye(circuit.parameters)
    by_shift = [(success(angles + shift) - success(angles - shift)) / 2 for shift in shifts]
    np.testing.assert_allclose(value, success(angles))
    np.testing.assert_allclose(gradient, np.transpose(by_shift), atol=1e-12)


def test_a_deep_circuit_reaches_the_optimum(rng):
    weighted = np.array(random_states(rng, 3, 2, rank=1)) / 3
    circuit = Layered(["rz", "ry"], None, None, "cyclic").circuit(1, 3)
    optimum = success_probability(optimal_povm(weighted), weighted)
    assert reach.best_success(circuit, weighted) == pytest.approx(optimum, abs=reach.CLOSE)
