"""Typed values as bytes, and arrays as Flower's records."""

from typing import Any

import msgspec
import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord

from qsd_flower.learning.methods.method import Arrays


def pack(data: Any) -> bytes:
    """MessagePack, with NumPy arrays."""

    def encode_array(value: Any) -> msgspec.msgpack.Ext:
        array = np.asarray(value)
        fields = (array.dtype.str, array.shape, array.tobytes())
        return msgspec.msgpack.Ext(1, msgspec.msgpack.encode(fields))

    return msgspec.msgpack.encode(data, enc_hook=encode_array)


def unpack(data: Any, kind: Any) -> Any:
    def decode_array(_code: int, encoded: memoryview) -> np.ndarray:
        dtype, shape, buffer = msgspec.msgpack.decode(encoded)
        return np.frombuffer(buffer, dtype).reshape(shape).copy()

    return msgspec.msgpack.decode(data, type=kind, ext_hook=decode_array)


def to_record(arrays: Arrays) -> ArrayRecord:
    return ArrayRecord(
        {name: FlowerArray(np.asarray(array, order="C")) for name, array in arrays.items()}
    )


def from_record(record: ArrayRecord) -> Arrays:
    return {name: array.numpy() for name, array in record.items()}
