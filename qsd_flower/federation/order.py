"""What passes between the person who starts a run and the ServerApp: an order, then events."""

import base64
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from qsd_flower.components import Positive, Settings
from qsd_flower.federation.job import FitJob, Job

Event = dict[str, Any]  # its "kind" is round, warning, error or result
Emit = Callable[[Event], None]
Share = Annotated[float, Meta(gt=0, le=1)]
EVENT_PREFIX = "qsd-flower-event "


class Patience(Settings):
    """How many labs are enough, as a share, and how many seconds to wait for them."""

    start_quorum: Share = 1.0
    quorum: Share = 1.0
    wait: Positive = 120.0
    round_timeout: Positive = 600.0


class Order(Settings):
    """`checkpoint` is a folder. A bare name is kept by the server, until the run ends."""

    job: Job | FitJob
    patience: Patience
    checkpoint: str = ""


def pack(data: Any) -> bytes:
    """MessagePack, with NumPy arrays."""

    def encode_array(array: np.ndarray) -> msgspec.msgpack.Ext:
        fields = (array.dtype.str, array.shape, array.tobytes())
        return msgspec.msgpack.Ext(1, msgspec.msgpack.encode(fields))

    return msgspec.msgpack.encode(data, enc_hook=lambda value: encode_array(np.asarray(value)))


def unpack(data: bytes) -> Any:
    def decode_array(_code: int, encoded: memoryview) -> np.ndarray:
        dtype, shape, buffer = msgspec.msgpack.decode(encoded)
        return np.frombuffer(buffer, dtype).reshape(shape).copy()

    return msgspec.msgpack.decode(data, ext_hook=decode_array)


def print_event(event: Event) -> None:
    """A run's log is the one channel that a SuperLink offers back to whoever started the run."""
    print(f"\n{EVENT_PREFIX}{base64.b64encode(pack(event)).decode()}\n", end="", flush=True)


def parse_event(line: str) -> Event | None:
    if not line.startswith(EVENT_PREFIX):
        return None
    return unpack(base64.b64decode(line.removeprefix(EVENT_PREFIX)))
