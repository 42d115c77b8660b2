from itertools import product

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Pauli, Statevector, random_hermitian
from support import pauli_probabilities, random_states

from qsd_flower.quantum.designs import pauli_bases, projector_rows
from qsd_flower.quantum.paulis import basis_names, expectations, from_expectations
from qsd_flower.quantum.products import Products


@pytest.mark.parametrize("qubits", [1, 2, 3, 5])
def test_pauli_bases_give_qiskits_probabilities(rng, qubits):
    (state,) = random_states(rng, 1, 2**qubits)
    expected = [pauli_probabilities(state, basis) for basis in basis_names(qubits)]
    np.testing.assert_allclose(pauli_bases(qubits).probabilities(state), np.ravel(expected))


def test_letters_name_qiskits_states(rng):
    (state,) = random_states(rng, 1, 8)
    probabilities = pauli_bases(3).probabilities(state)
    for name, row in projector_rows(3).items():
        ket = Statevector.from_label(name.translate(str.maketrans("HVDARL", "01+-rl"))).data
        assert probabilities[row] == pytest.approx((ket.conj() @ state @ ket).real)


def test_expectations_are_qiskits_and_invert(rng):
    (state,) = random_states(rng, 1, 8)
    strings = map("".join, product("IXYZ", repeat=3))
    expected = [DensityMatrix(state).expectation_value(Pauli(string)) for string in strings]
    np.testing.assert_allclose(expectations(state), expected, atol=1e-12)
    np.testing.assert_allclose(from_expectations(expectations(state)), state)


def test_products_of_unlike_factors_match_their_dense_matrices(rng):
    shapes = [(2, 3), (5, 2), (3, 2), (4, 3)]
    factors = [np.array([random_hermitian(m, seed=rng).data for _ in range(n)]) for n, m in shapes]
    dense = np.kron(np.kron(factors[0], factors[1]), np.kron(factors[2], factors[3]))
    states, weights = np.array(random_states(rng, 2, 36)), rng.normal(size=(2, len(dense)))
    products = Products(factors)
    np.testing.assert_allclose(products.traces(states), np.einsum("mij,nji->nm", dense, states))
    np.testing.assert_allclose(products.combine(weights), np.tensordot(weights, dense, 1))
