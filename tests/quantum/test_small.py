import numpy as np
import pytest

from qsd_flower.arrays import dagger
from qsd_flower.quantum import small
from qsd_flower.quantum.objectives.limited import ErrorLimit


def complex_normal(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_many_small_matrices_behave_as_in_numpy(rng, size):
    left, right = complex_normal(rng, 2, 2 * small.MANY, size, size)
    np.testing.assert_allclose(small.product(left, right, left[0]), left @ right @ left[0])
    matrices = left + dagger(left)
    matrices[:4] = 0 * left[0], *(sign * np.diag(np.arange(size)) for sign in (1, -1)), np.eye(size)
    values, vectors = small.eigensystem(matrices)
    for found in (values, small.eigenvalues(matrices)):
        np.testing.assert_allclose(found, np.linalg.eigvalsh(matrices), atol=1e-13)
    np.testing.assert_allclose(vectors * values[:, None] @ dagger(vectors), matrices, atol=1e-13)
    assert np.allclose(dagger(vectors) @ vectors, np.eye(size))


def test_a_large_batch_is_proven_and_agrees_with_its_problems_alone(rng):
    roots = complex_normal(rng, 80, 2, 2, 2)
    roots[:20, ..., 1] = 0
    states = roots @ dagger(roots)
    states /= np.trace(states, axis1=2, axis2=3)[..., None, None]
    objective, priors = ErrorLimit(limit=0.03), np.array([0.35, 0.65])
    together = objective.solve(states, priors, gap=1e-7)
    assert together.gap.max() <= 1e-7
    for index in (0, 19, 50, 79):
        alone = objective.solve(states[index], priors, gap=1e-7)
        assert together.value[index] == pytest.approx(alone.value, abs=2e-7)
