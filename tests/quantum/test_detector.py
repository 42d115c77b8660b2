import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Operator, random_unitary
from support import random_states, success

from qsd_flower.quantum.detector import best_reading, joint_confusion
from qsd_flower.quantum.optimum import optimal_povm

LOPSIDED = np.array([[0.98, 0.02], [0.15, 0.85]])


def reading_of(weighted, confusion):
    return best_reading(weighted[None], optimal_povm(weighted)[None], confusion)


@pytest.mark.parametrize("prior", [0.5, 0.25, 0.75, 0.97])
def test_one_qubit_has_a_closed_form(rng, prior):
    """Reading 0 means one class, and its effect is 0.15 + 0.83 |v⟩⟨v|; or one always guesses."""
    states, priors = random_states(rng, 2, 2, rank=1), np.array([prior, 1 - prior])
    weighted = priors[:, None, None] * states
    options = [priors.max()]
    for first, other in [(0, 1), (1, 0)]:
        gap = weighted[first] - weighted[other]
        options.append(priors[other] + 0.15 * gap.trace().real + 0.83 * np.linalg.eigvalsh(gap)[-1])
    povm = reading_of(weighted, LOPSIDED).povms(2)[0]
    assert success(povm, states, priors) == pytest.approx(max(options), abs=1e-6)


def test_the_figure_is_what_the_unitary_and_answers_achieve_and_no_random_basis_beats_it(rng):
    states, readout = (
        random_states(rng, 3, 4, rank=2),
        [LOPSIDED, np.array([[0.7, 0.3], [0.05, 0.95]])],
    )

    def read(unitary):
        rows = [DensityMatrix(state).evolve(Operator(unitary)).probabilities() for state in states]
        by_qubit = np.reshape(rows, (3, 2, 2)) / 3
        return np.einsum("kab,ai,bj->kij", by_qubit, readout[1], readout[0]).reshape(3, 4)

    reading = reading_of(np.array(states) / 3, joint_confusion(readout))
    achieved = read(reading.unitaries[0])[reading.answers[0], range(4)].sum()
    assert success(reading.povms(3)[0], states) == pytest.approx(achieved)
    assert achieved > max(read(random_unitary(4, rng).data).max(axis=0).sum() for _ in range(200))


def test_a_perfect_detector_reaches_the_optimum_of_two_states(rng):
    states = random_states(rng, 2, 3)
    gap = np.abs(np.linalg.eigvalsh(states[0] - states[1])).sum()
    povm = reading_of(np.array(states) / 2, np.eye(3)).povms(2)[0]
    assert success(povm, states) == pytest.approx(0.5 + gap / 4)
