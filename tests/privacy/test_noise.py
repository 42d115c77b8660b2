import sys

import numpy as np
import pytest
from scipy import stats

from qsd_flower.errors import Refusal
from qsd_flower.privacy import samplers
from qsd_flower.privacy.noise import Sensitivity, Spent, calibrate, gaussian, laplace
from qsd_flower.privacy.samplers import check_sampler
from qsd_flower.privacy.settings import Privacy

VALUES = np.arange(-400, 401)
ONE = Sensitivity(1, 1)


def assert_follows(draws, chances):
    """Real draws have no seed, so this fails by chance once in 10⁸."""
    seen, expected = np.bincount(draws - VALUES[0], minlength=len(VALUES)), chances * len(draws)
    common = expected > 20
    excess = seen[~common].sum() - expected[~common].sum()
    chi2 = ((seen - expected)[common] ** 2 / expected[common]).sum()
    chi2 += excess**2 / max(expected[~common].sum(), 20)
    assert stats.chi2.sf(chi2, common.sum()) > 1e-8


def gaussian_chances(scale):
    weights = stats.norm.pdf(VALUES, scale=scale)
    return weights / weights.sum()


@pytest.mark.parametrize(("scale", "shares"), [(4, 5), (0.7, 2), (12, 3), (2, 1)])
def test_thinned_draws_are_polya(scale, shares):
    chances = stats.nbinom.pmf(VALUES, 1 / shares, 1 - np.exp(-1 / scale))
    assert_follows(np.array(samplers.polya(scale, shares, 15_000)), chances)


@pytest.mark.parametrize("shares", [1, 3])
def test_the_shares_add_up_to_a_discrete_laplace(shares, rng):
    noise, exact = laplace(1, Sensitivity(4, 2), shares), stats.dlaplace(1 / 4)
    for parts in noise.draw((shares, 8000)), noise.simulate((shares, 8000), rng):
        assert parts.dtype == np.int64
        assert_follows(parts.sum(axis=0), exact.pmf(VALUES))
    assert noise.variance * shares == pytest.approx(exact.var())


@pytest.mark.parametrize("epsilon", [20, 1, 0.1])
def test_a_part_is_a_discrete_gaussian(epsilon, rng):
    noise = gaussian(Spent(epsilon, 1e-6), ONE, 1)
    chances = gaussian_chances(noise.scale)
    assert_follows(noise.draw((10_000,)), chances)
    assert_follows(noise.simulate((10_000,), rng), chances)
    assert noise.variance == pytest.approx(chances @ VALUES**2)


@pytest.mark.parametrize(("epsilon", "shares"), [(0.5, 1), (1, 5), (3, 4), (2, 40), (8, 2)])
def test_the_exact_delta_of_summed_gaussians_is_within_the_claim(epsilon, shares):
    part = total = gaussian_chances(gaussian(Spent(epsilon, 1e-6), ONE, shares).scale)
    for _ in range(shares - 1):
        total = np.convolve(total, part, "same")
    assert (total[1:] - np.exp(epsilon) * total[:-1]).clip(0).sum() <= 1e-6


def test_the_gaussian_is_as_wide_as_opendp_asks():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    scale = gaussian(Spent(1, 1e-6), Sensitivity(9, 3), 1).scale
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.l2_distance(T=int)
    profile = dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale)).map(3)
    assert 0.999 < profile.epsilon(1e-6) <= 1


def test_the_noise_of_less_variance_is_chosen():
    narrow, spread = Sensitivity(4, 2), Sensitivity(54, 54**0.5)
    assert calibrate(Privacy(epsilon=1), narrow, 5).spent == (1, 0)
    chosen, pure = (calibrate(Privacy(epsilon=1, delta=delta), spread, 5) for delta in (1e-6, 0))
    assert (chosen.spent, pure.spent) == ((1, 1e-6), (1, 0))
    assert chosen.variance < pure.variance / 4


@pytest.mark.parametrize("epsilon", [1e-3, 1000])
@pytest.mark.parametrize("delta", [1e-300, 0.01])
def test_the_extreme_settings_give_noise(epsilon, delta):
    noise = calibrate(Privacy(epsilon=epsilon, delta=delta), Sensitivity(486, 22.1), 50)
    assert 0 < noise.variance < np.inf
    assert noise.draw((2, 3)).shape == (2, 3)


def test_without_opendp_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp.prelude", None)
    for call in check_sampler, lambda: laplace(1, ONE, 2).draw((1,)):
        with pytest.raises(Refusal, match=r"qsd-flower\[privacy\]"):
            call()
