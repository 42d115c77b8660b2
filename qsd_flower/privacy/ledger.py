"""What a lab has spent of its privacy, over all runs. Spendings add up."""

import math
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from qsd_flower.errors import Refusal
from qsd_flower.privacy.noise import Spent

ROUNDING = 1e-9


class _Entry(msgspec.Struct):
    time: datetime
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Ledger:
    """A line of JSON for each private run. With no `budget`, it only records."""

    path: Path
    budget: Spent | None

    def spent(self) -> Spent:
        lines = self.path.read_bytes() if self.path.exists() else b""
        try:
            entries = msgspec.json.Decoder(_Entry).decode_lines(lines)
        except msgspec.DecodeError:
            raise Refusal(f"this lab's ledger, {self.path.name}, is damaged") from None
        return Spent(math.fsum(e.epsilon for e in entries), math.fsum(e.delta for e in entries))

    def check(self, cost: Spent | None) -> None:
        if not self.budget:
            return
        if cost is None:
            raise Refusal("this lab's node.toml demands differential privacy: set privacy.epsilon")
        amounts = zip(Spent._fields, cost, self.spent(), self.budget, strict=True)
        for name, asked, spent, allowed in amounts:
            if spent + asked > allowed * (1 + ROUNDING):
                raise Refusal(
                    f"privacy.{name}: this lab has {max(allowed - spent, 0):g} left of its "
                    f"{allowed:g}, and is asked for {asked:g}"
                )

    def charge(self, cost: Spent) -> None:
        """It is on the disk before anything leaves the lab."""
        self.check(cost)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as ledger:
            ledger.write(msgspec.json.encode(_Entry(datetime.now(UTC), *cost)) + b"\n")
            ledger.flush()
            os.fsync(ledger.fileno())
