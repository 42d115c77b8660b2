import numpy as np

from qsd_flower.learning.methods.pauli_doubt import PauliDoubt


def test_replicas_are_multinomial_and_ignore_other_repeats():
    states = np.broadcast_to(np.diag([0.5, 0.3, 0.2, 0]).astype(complex), (500, 1, 4, 4))
    shots = np.full((500, 1, 9), 40.0)
    counts = PauliDoubt(2, states, shots, 0).other_counts()
    assert (counts.sum(axis=-1) == 40).all()
    in_z, chances = counts[..., -1, :].reshape(-1, 4), np.array([0.5, 0.3, 0.2, 0])
    np.testing.assert_allclose(in_z.mean(axis=0), 40 * chances, atol=0.3)
    expected = 40 * (np.diag(chances) - np.outer(chances, chances))
    np.testing.assert_allclose(np.cov(in_z.T), expected, atol=1.3)
    shots[0] = 0
    assert (PauliDoubt(2, states, shots, 0).other_counts()[:, 1:] == counts[:, 1:]).all()
