"""The server's memory on disk: each round's scores, and the state after the latest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qsd_flower.federation.order import Event, pack, unpack
from qsd_flower.files import atomically


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def save(self, scores: Event, memory: dict[str, Any]) -> None:
        """The state goes last, so a round counts only once both files are whole."""
        for name, data in [(f"round-{scores['round']}", scores), ("state", memory)]:
            with atomically(self.folder / name) as scratch:
                scratch.write_bytes(pack(data))

    def load(self) -> dict[str, Any] | None:
        path = self.folder / "state"
        return unpack(path.read_bytes()) if path.exists() else None

    def scores(self, rounds: int) -> Iterator[Event]:
        for round_ in range(1, rounds + 1):
            yield unpack((self.folder / f"round-{round_}").read_bytes())
