"""NumPy arrays in Flower's records, as raw bytes: parsing an npy header outlasts a small step."""

from collections.abc import Mapping, Sequence

import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord

from qsd_flower.arrays import Array


def to_record(arrays: Sequence[Array] | Mapping[str, Array]) -> ArrayRecord:
    named = arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays)
    record = ArrayRecord()
    for name, array in named:
        record[str(name)] = FlowerArray(array.dtype.str, array.shape, "raw", array.tobytes())
    return record


def from_record(record: ArrayRecord) -> dict[str, Array]:
    """Writable copies, in the record's order."""
    return {
        name: np.frombuffer(array.data, array.dtype).reshape(array.shape).copy()
        for name, array in record.items()
    }
