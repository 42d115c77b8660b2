"""Who is asked in each round, and how many are enough."""

import math
from dataclasses import dataclass

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.learning.protocol import Protocol, steps_in_round


def enough(share: float, labs: int) -> int:
    return max(1, math.ceil(share * labs - 1e-9))


@dataclass(frozen=True)
class Schedule:
    protocol: Protocol
    participation: float
    seed: int

    def steps(self, round_: int, labs: int | slice = slice(None)) -> Array:
        """How many samples each of `labs` has for a round."""
        return steps_in_round(self.protocol.samples_of_labs[labs], self.protocol.sync_every, round_)

    def labs(self, round_: int) -> list[int]:
        labs = self.steps(round_).nonzero()[0]
        if self.participation < 1:
            rng = keyed_rng(self.seed, "participation", round_=round_)
            labs = rng.choice(labs, enough(self.participation, len(labs)), replace=False)
        return sorted(labs.tolist())
