"""Exact integer draws from the operating system's entropy, with no floating point in them."""

import secrets
from types import ModuleType

from qsd_flower.errors import Refusal


def check_sampler() -> None:
    """Refuses if real noise cannot be drawn here."""
    _opendp()


def discrete_laplace(scale: float, count: int) -> list[int]:
    """P(z) ∝ exp(−|z| / scale)."""
    dp = _opendp()
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    return list(dp.m.make_laplace(*space, scale=scale)([0] * count))


def discrete_gaussian(scale: float, count: int) -> list[int]:
    """P(z) ∝ exp(−z² / 2 scale²)."""
    dp = _opendp()
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="i64")
    return list(dp.m.make_gaussian(*space, scale=scale)([0] * count))


def polya(scale: float, shares: int, count: int) -> list[int]:
    """Draws of which `shares` add up to a geometric one, with P(g) ∝ exp(−g / scale)."""
    # On either side of −½, a discrete Laplace is geometric.
    return [_thinned(max(z, -1 - z), shares) for z in discrete_laplace(scale, count)]


def _thinned(items: int, shares: int) -> int:
    """The items left if each cycle of a random permutation is kept with chance 1 / `shares`.

    For a geometric number of items with ratio q, the cycles of length k are Poisson(qᵏ/k) and
    independent. Thinning divides each rate by `shares`, which makes a Pólya(1 / shares, q).
    """
    kept = 0
    while items:
        # The length of the cycle through any one item is uniform.
        others, owner = divmod(secrets.randbelow(items * shares), shares)
        kept += (others + 1) * (owner == 0)
        items -= others + 1
    return kept


def _opendp() -> ModuleType:
    try:
        import opendp.prelude as dp
    except ImportError:
        raise Refusal(
            "privacy.epsilon on real data needs OpenDP: pip install 'qsd-flower[privacy]'"
        ) from None
    dp.enable_features("contrib")
    return dp
