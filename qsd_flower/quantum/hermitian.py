"""Orthonormal real coordinates for Hermitian matrices of any dimension."""

from math import isqrt

from qsd_flower.arrays import Array


def coordinates(operators: Array) -> Array:
    """Re A + Im A, so that Tr(AB) is a dot product: (..., d, d) → (..., d²)."""
    return (operators.real + operators.imag).reshape(
        *operators.shape[:-2], operators.shape[-1] ** 2
    )


def from_coordinates(values: Array) -> Array:
    """The inverse of `coordinates`: (..., d²) → (..., d, d)."""
    size = isqrt(values.shape[-1])
    square = values.reshape(*values.shape[:-1], size, size)
    return (0.5 + 0.5j) * square + (0.5 - 0.5j) * square.swapaxes(-1, -2)
