"""Fits each setting's shots into few jobs, when a job runs all its circuits equally often.

No shot is wasted: a setting stands in a job as often as that job's shots go into its own.
"""

from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array

MOST_ROWS = 100_000  # beyond this, a second job is cheaper than the upload of one
MOST_TRIED = 4096
UNLIMITED = 2**62


@dataclass(frozen=True)
class Limits:
    """The `jobs` to aim for, and a job's most `shots` of a circuit, `circuits` and `executions`."""

    jobs: int
    shots: int = UNLIMITED
    circuits: int = UNLIMITED
    executions: int = UNLIMITED

    def rows(self, shots: int) -> int:
        return min(self.circuits, self.executions // shots)


@dataclass(frozen=True, eq=False)
class Load:
    """One job: `shots` of each of `rows`, which are sorted indices of settings and may repeat."""

    rows: Array
    shots: int


def pack(counts: Array, limits: Limits) -> list[Load]:
    """Jobs that take exactly `counts[i]` shots of setting i."""
    loads = []
    for shots in _sizes(counts, limits):
        copies, counts = np.divmod(counts, shots)
        rows, most = np.arange(len(counts)).repeat(copies), limits.rows(shots)
        loads += [Load(rows[start : start + most], shots) for start in range(0, len(rows), most)]
    return loads


def _sizes(counts: Array, limits: Limits) -> list[int]:
    """Falling numbers of shots, of which the last divides every count."""
    top = min(int(counts.max()), limits.shots, limits.executions)
    common = int(np.gcd.reduce(counts))
    unit = next(size for size in range(min(common, top), 0, -1) if common % size == 0)
    aim = limits.jobs if counts.sum() // unit <= MOST_ROWS else 2
    values, weights = np.unique(counts, return_counts=True)

    def cost(sizes: list[int]) -> tuple[int, int]:
        left, jobs, circuits = values, 0, 0
        for shots in sizes:
            copies, left = np.divmod(left, shots)
            rows = int(copies @ weights)
            jobs, circuits = jobs - (-rows // limits.rows(shots)), circuits + rows
        return max(jobs, aim), circuits

    pairs = [[size, unit] for size in range(unit, top + 1, unit)[:MOST_TRIED]]
    # These need the fewest circuits, and so the fewest jobs where a job holds few circuits.
    halvings = [unit << power for power in reversed(range((top // unit).bit_length()))]
    return min([*pairs, halvings], key=cost)
