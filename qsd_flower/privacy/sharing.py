"""Shamir's sharing of 32-byte secrets. Lab l holds the polynomial's value at l + 1."""

import secrets
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import prod

PRIME = 2**256 + 297
SECRET_BYTES, SHARE_BYTES = 32, 33


def split(secret: bytes, labs: Iterable[int], threshold: int) -> dict[int, bytes]:
    """Any `threshold` of the shares give the secret, and fewer say nothing of it."""
    coefficients = [secrets.randbelow(PRIME) for _ in range(threshold - 1)]
    coefficients.append(int.from_bytes(secret))

    def value_at(point: int) -> int:
        value = 0
        for coefficient in coefficients:
            value = (value * point + coefficient) % PRIME
        return value

    return {lab: value_at(lab + 1).to_bytes(SHARE_BYTES) for lab in labs}


def combine(shares: Mapping[int, bytes]) -> bytes:
    weights = zip(_lagrange_weights(tuple(shares)), shares.values(), strict=True)
    secret = sum(weight * int.from_bytes(share) for weight, share in weights) % PRIME
    return secret.to_bytes(SHARE_BYTES)[-SECRET_BYTES:]


@lru_cache(maxsize=1)
def _lagrange_weights(labs: tuple[int, ...]) -> list[int]:
    def weight(own: int) -> int:
        others = [lab for lab in labs if lab != own]
        below = prod(lab - own for lab in others)
        return prod(lab + 1 for lab in others) * pow(below, -1, PRIME) % PRIME

    return list(map(weight, labs))
