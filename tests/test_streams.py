import numpy as np
import pytest
from scipy.stats import kstest

from qsd_flower.streams import Streams


def streams(labs=range(30), round_=1, purpose="test", seed=0):
    return Streams(seed, purpose, round_, np.array(labs), repeats=200)


def test_a_stream_is_splitmix64():
    """Its first outputs from the state 1234567, by the reference C code."""
    one = Streams(0, "test", 1, np.arange(1), 1)
    one._states[:] = 1234567
    words = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert one.draw(3).ravel().tolist() == [(word >> 40) / 2**24 for word in words]


def test_numbers_do_not_depend_on_how_they_are_drawn():
    whole, some = streams().draw(5).reshape(5, 30, 200), streams([4, 17])
    np.testing.assert_array_equal(some.draw(2), whole[:2, [4, 17]].reshape(2, -1))
    np.testing.assert_array_equal(some.draw(2, np.array([203])), whole[2:4, 17, 3:4])
    np.testing.assert_array_equal(some.draw(1)[0, 202:204], whole[[2, 4], 17, [2, 3]])


@pytest.mark.parametrize("other", [{"round_": 2}, {"purpose": "other"}, {"seed": 1}])
def test_numbers_are_uniform_and_uncorrelated(other):
    numbers = streams().draw(50).reshape(50, 30, 200).astype(float)
    assert kstest(numbers.ravel(), "uniform").pvalue > 1e-3
    neighbours = [np.roll(numbers, lag, axis) for axis in range(3) for lag in (1, 2, 7)]
    for shifted in [*neighbours, streams(**other).draw(50)]:
        assert abs(np.corrcoef(numbers.ravel(), shifted.ravel())[0, 1]) < 4.5 / numbers.size**0.5
