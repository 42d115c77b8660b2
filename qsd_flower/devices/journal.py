"""What a lab keeps of a run on its own disk, so that no real shot is lost or taken twice."""

import hashlib
import io
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.files import atomically


@dataclass(frozen=True)
class Journal:
    """Entries by round and name. With no `folder`, nothing is kept."""

    folder: Path | None = None
    round: int = 0

    @classmethod
    def of(cls, state: str | None, lab: int, run: bytes) -> "Journal":
        """The server names the `run`, so only a hash of that name reaches the disk."""
        name = f"lab-{lab}-{hashlib.sha256(run).hexdigest()[:16]}"
        return cls(Path(state, name) if state else None)

    def in_round(self, round_: int) -> "Journal":
        """The server asks for a round once it has stored the earlier ones, so those are dropped."""
        for earlier in self.folder.glob("round-*") if self.folder else ():
            if int(earlier.name.removeprefix("round-")) < round_:
                shutil.rmtree(earlier)
        return Journal(self.folder, round_)

    def read(self, name: str) -> bytes | None:
        path = self._path(name)
        return path.read_bytes() if path and path.exists() else None

    def write(self, name: str, content: bytes) -> None:
        if path := self._path(name):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomically(path) as scratch:
                scratch.write_bytes(content)

    def outcomes(self, name: str) -> Array | None:
        content = self.read(f"{name}.npy")
        return None if content is None else np.load(io.BytesIO(content))

    def keep_outcomes(self, name: str, outcomes: Array) -> None:
        np.save(content := io.BytesIO(), outcomes)
        self.write(f"{name}.npy", content.getvalue())

    def seed(self) -> int:
        """From the lab's own entropy, and the same after a restart."""
        seed = self.read("seed") or str(secrets.randbits(63)).encode()
        self.write("seed", seed)
        return int(seed)

    def _path(self, name: str) -> Path | None:
        place = f"round-{self.round}" if self.round else ""
        return self.folder and self.folder / place / name
