"""The memory that the server holds for labs that allow it, and hands back to each."""

import numpy as np

from qsd_flower.errors import FederationError
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.learning.methods.method import Arrays

Memory = dict[str, np.ndarray]


def memory_for(held: Arrays, labs: list[int]) -> bytes:
    return pack({name: array[labs] for name, array in held.items()})


def remember(held: Arrays, labs: list[int], packed: bytes) -> None:
    own: Arrays = unpack(packed, Memory)
    for name, array in held.items():
        if name not in own or own[name].shape != (len(labs), *array.shape[1:]):
            raise FederationError(f"lab-{labs[0]} must return its memory {name!r} in its shape")
        array[labs] = own[name]
