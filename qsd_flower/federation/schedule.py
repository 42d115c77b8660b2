"""Who is asked in each round, and how many are enough."""

import math

from qsd_flower.arrays import keyed_rng
from qsd_flower.components import for_client
from qsd_flower.federation.job import Job
from qsd_flower.simulation.dataset import steps_in_round


def enough(share: float, labs: int) -> int:
    return max(1, math.ceil(share * labs - 1e-9))


def schedule(job: Job, round_: int) -> dict[int, int]:
    """The labs that take part in a round, and how many samples each has for it."""
    steps = {
        client: count
        for client in range(job.clients)
        if (count := steps_in_round(for_client(job.samples, client), job.sync_every, round_))
    }
    if job.participation == 1:
        return steps
    rng = keyed_rng(job.seed, "participation", round_=round_)
    chosen = rng.choice(list(steps), enough(job.participation, len(steps)), replace=False)
    return {client: steps[client] for client in sorted(chosen.tolist())}
