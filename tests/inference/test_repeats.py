import numpy as np
import pytest
from scipy import stats

from qsd_flower.inference.repeats import mean_interval


def test_symmetric_values_get_students_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert mean_interval(np.ones(4)) == (1, 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_covered(rng, sign):
    """Squared normal errors, as excess errors are; Student's interval covers 91% of these."""
    intervals = np.array([mean_interval(sign * rng.normal(size=30) ** 2) for _ in range(3000)])
    assert 0.94 < ((intervals[:, 0] < sign) & (sign < intervals[:, 1])).mean() < 0.98
