"""The checks on what a node sends back."""

import numpy as np
from flwr.app import Message

from qsd_flower.errors import FederationError
from qsd_flower.federation.messages import ARRAYS
from qsd_flower.federation.wire import from_record
from qsd_flower.learning.methods.method import Arrays, Format

LARGEST_VALUE = 1e12  # anything larger is a fault, and could overflow a sum


def raise_its_error(message: Message) -> None:
    if message.has_error():
        raise FederationError((message.error.reason or "an error")[-300:])


def checked_arrays(message: Message, expected: Format) -> Arrays:
    """The reply's arrays, with the `expected` names, shapes and dtypes."""
    arrays = from_record(message.content.array_records[ARRAYS])
    if arrays.keys() != expected.keys():
        raise FederationError(f"its arrays must be {list(expected)}, got {list(arrays)!s:.200}")
    for name, (shape, dtype) in expected.items():
        array = arrays[name]
        if array.shape != tuple(shape):
            raise FederationError(f"{name!r} must have shape {tuple(shape)}, got {array.shape}")
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise FederationError(f"{name!r} must be {np.dtype(dtype)}, got {array.dtype}")
        check_values(array)
        arrays[name] = array.astype(dtype, copy=False)
    return arrays


def check_values(array: np.ndarray) -> None:
    if not np.abs(array).max(initial=0) < LARGEST_VALUE:
        raise FederationError("it holds NaN or a huge value")
