"""The server's memory on disk: each round's scores, and the state after the latest."""

import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from qsd_flower.federation.order import RUN_NAME
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.files import atomically, write_text
from qsd_flower.learning.methods.fedavg import AngleAveraging
from qsd_flower.learning.methods.method import Method
from qsd_flower.simulation.evaluator import Scores

SECONDS_AT_STAKE = 0.25


class Progress(NamedTuple):
    round: int
    state: dict[str, np.ndarray]
    shots: np.ndarray
    memory: dict[str, np.ndarray] = {}  # noqa: RUF012
    counted: np.ndarray = np.zeros(0, int)


class Knowledge(NamedTuple):
    seen: np.ndarray
    knows_data: bool


class Memory(msgspec.Struct):
    strategy: Progress
    evaluator: Knowledge
    version: int = 1


VERSION = 2


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._unwritten: dict[str, bytes] = {}
        self._written_at = time.monotonic()

    def run_name(self) -> bytes:
        """What the labs know this run by, also after a resume."""
        if not (path := self.folder / RUN_NAME).exists():
            write_text(path, secrets.token_hex(16))
        return path.read_bytes()

    def save(self, scores: Scores, progress: Progress, knowledge: Knowledge, *, free: bool) -> None:
        """Rounds that are `free` to redo are written only now and then, or by `flush`."""
        memory = pack(Memory(progress, knowledge, VERSION))
        self._unwritten |= {f"round-{scores.round}": pack(scores), "state": memory}
        if not free or time.monotonic() > self._written_at + SECONDS_AT_STAKE:
            self.flush()

    def flush(self) -> None:
        """The state goes last, so a round counts only once both files are whole."""
        for name in sorted(self._unwritten):
            with atomically(self.folder / name) as scratch:
                scratch.write_bytes(self._unwritten[name])
        self._unwritten, self._written_at = {}, time.monotonic()

    def load(self, method: Method) -> Memory | None:
        path = self.folder / "state"
        if not path.exists():
            return None
        memory: Memory = unpack(path.read_bytes(), Memory)
        state = memory.strategy.state
        if memory.version == 1 and isinstance(method, AngleAveraging) and "moments" in state:
            theta = state["theta"][0]  # version 1 kept a lone lab's state as `local` does
            dissent = np.zeros((1, len(theta)))
            state |= {"theta": theta, "velocity": np.zeros_like(theta), "dissent": dissent}
        return memory

    def scores(self, rounds: int) -> Iterator[Scores]:
        for round_ in range(1, rounds + 1):
            yield unpack((self.folder / f"round-{round_}").read_bytes(), Scores)
