import numpy as np
import pytest
from support import pauli_probabilities, random_states

from qsd_flower.inference.estimation import estimate_states, likeliest_states
from qsd_flower.quantum.designs import pauli_bases, projector_rows, projectors
from qsd_flower.quantum.paulis import basis_names


def probabilities(state):
    bases = basis_names(len(state).bit_length() - 1)
    return np.array([pauli_probabilities(state, basis) for basis in bases])


@pytest.mark.parametrize("most", [1e3, 1e5, 1e9])
@pytest.mark.parametrize(("qubits", "rank"), [(1, 1), (1, 2), (2, 2), (3, 8)])
def test_exact_frequencies_give_the_state_however_unequal_the_bases(rng, qubits, rank, most):
    (state,) = random_states(rng, 1, 2**qubits, rank)
    table = 100 * probabilities(state)
    table[-1] *= most / 100
    np.testing.assert_allclose(estimate_states(table, tolerance=1e-7), state, atol=2e-3)


@pytest.mark.parametrize("letters", ["HVDR", "HVDARL"])
def test_projectors_give_the_state_at_any_brightness(rng, letters):
    states = random_states(rng, 2, 4, rank=2)
    measured = [set(name) <= set(letters) for name in projector_rows(2)]
    exposure = rng.uniform(0.1, 1, (2, 36)) * measured
    counts = exposure * [probabilities(state).ravel() for state in states] * [[1e3], [1e7]]
    np.testing.assert_allclose(likeliest_states(projectors(2, exposure), counts), states, atol=1e-3)


@pytest.mark.parametrize("most", [30, 3_000, 10**9])
def test_no_state_is_likelier_than_the_estimate(rng, most):
    """By concavity, none gains more log-likelihood than λ_max(Σ n E / p) − N."""
    design, shots = pauli_bases(2), np.array([most, *[3] * 4, *[30] * 4])
    for state in random_states(rng, 10, 4, rank=1):
        counts = rng.multinomial(shots, probabilities(state)).ravel()
        p = design.probabilities(likeliest_states(design, counts, tolerance=1e-7))
        ratio = design.combine(counts / p.clip(1e-300))
        assert np.linalg.eigvalsh(ratio)[-1] - counts.sum() < 0.05 + 1e-9 * most


@pytest.mark.parametrize("shots", [2, 30, 10**6])
@pytest.mark.parametrize(("qubits", "rank"), [(1, 1), (1, 2), (2, 1), (2, 4)])
@pytest.mark.parametrize("timed", [False, True])
def test_the_quick_path_for_tiny_tables_reaches_the_same_maximum(rng, qubits, rank, shots, timed):
    chances = np.array([probabilities(state) for state in random_states(rng, 40, 2**qubits, rank)])
    design, counts = pauli_bases(qubits), rng.multinomial(shots, chances).reshape(40, -1)
    if timed:
        design = projectors(qubits, 10 ** rng.uniform(-1, 1, counts.shape))
        counts = rng.poisson(shots * design.exposure * chances.reshape(counts.shape))
    quick, careful = (
        (counts * np.log(design.means(counts, states).clip(1e-300))).sum(axis=1)
        for states in (likeliest_states(design, counts, tolerance=t) for t in (None, 1e-8))
    )
    assert (careful - quick).max() < 0.01
