import numpy as np
import pytest
from scipy import stats

from qsd_flower.inference.repeats import describe, mean_interval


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


@pytest.mark.parametrize("words", ["", "sigma=0", "method=tomography"])
def test_a_runs_interval_covers_the_mean_despite_rare_slow_repeats(run, words):
    rounds = run(*words.split(), repeats=15_000).rounds
    for metric, largest in [("success_probability", 1), ("angular_distance", np.pi)]:
        runs = rounds[metric].to_numpy().reshape(300, 50, 20).swapaxes(1, 2)
        low, high = np.transpose([describe(scores, largest)["ci95"] for scores in runs])
        mean = runs[:, -1].mean()
        assert ((low < mean) & (mean < high)).mean() > 0.93
