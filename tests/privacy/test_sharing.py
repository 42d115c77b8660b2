from itertools import combinations

import numpy as np
import pytest

from qsd_flower.errors import Refusal
from qsd_flower.privacy import fixed_point, sharing


@pytest.mark.parametrize("secret", [bytes(32), b"\xff" * 32, bytes(range(32))])
def test_any_threshold_of_shares_gives_the_secret_and_fewer_do_not(secret):
    shares = sharing.split(secret, [0, 3, 4, 9, 999], 3)
    for size in (2, 3, 4):
        for labs in combinations(shares, size):
            assert (sharing.combine({lab: shares[lab] for lab in labs}) == secret) == (size >= 3)


def test_the_modulus_is_prime():
    assert all(pow(base, sharing.PRIME - 1, sharing.PRIME) == 1 for base in range(2, 40))


def test_words_add_up_to_the_exact_total(rng):
    arrays = {
        "signed": rng.integers(-(10**9), 10**9, (7, 3)),
        "counts": rng.integers(0, 2**32, (7, 2, 2), np.uint32),
        "angles": rng.normal(0, 100, (7, 5)).astype(np.float32),
    }
    words = sum(
        fixed_point.encode({name: array[lab] for name, array in arrays.items()}, 7)
        for lab in range(7)
    )
    layout = {name: (array.shape[1:], array.dtype) for name, array in arrays.items()}
    for name, total in fixed_point.decode(words, layout).items():
        np.testing.assert_array_equal(total, fixed_point.exact_total(arrays[name]))
        np.testing.assert_allclose(total, arrays[name].astype(float).sum(axis=0), 0, 1e-6)


@pytest.mark.parametrize("value", [1e11, np.nan])
def test_a_reply_that_could_overflow_the_sum_is_refused(value):
    with pytest.raises(Refusal, match="too large"):
        fixed_point.encode({"x": np.array([value])}, 10)
