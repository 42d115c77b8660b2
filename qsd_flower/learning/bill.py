"""What a run will ask of the labs' devices, known before its first shot."""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.protocol import Protocol

MANY_JOBS = 200  # a queue gets this many only if a budget of shots was set


@dataclass(frozen=True)
class Bill:
    """Upper bounds, over all repeats."""

    jobs: int
    shots: int

    def __str__(self) -> str:
        return f"up to {self.shots:,} shots in {self.jobs:,} job{'s' * (self.jobs != 1)}"


def bill_for(protocol: Protocol, samples: Array, jobs_per_request: int, test_shots: int) -> Bill:
    """For labs with these `samples` (labs,). `test_shots` take one more request at each."""
    method, task, per_round = protocol.learner, protocol.task, protocol.sync_every
    requests = len(samples) * bool(test_shots)
    for own, labs in zip(*np.unique(samples, return_counts=True), strict=True):
        full, rest = divmod(int(own), per_round)
        last = method.most_requests(rest) if rest else 0
        requests += int(labs) * (full * method.most_requests(per_round) + last)
    shots = int(samples.sum()) * protocol.repeats * method.most_shots(task) + test_shots
    return Bill(requests * jobs_per_request, shots)
