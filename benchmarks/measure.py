"""Timing, through Python and through the command line, and the rows of the table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("qsd-flower"))


def seconds(work: Callable[[], object], tries: int = 1) -> float:
    """The best of a few tries."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words: object, status: int = 0, tries: int = 1) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in MB, of one `qsd-flower` process."""
    peaks = []

    def call() -> None:
        # A small launcher, since a child's peak memory starts from its parent's.
        launcher = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=-3, "
            "stderr=-3); print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        line = [sys.executable, "-S", "-c", launcher, COMMAND, *map(str, words)]
        code, peak = map(int, subprocess.check_output(line).split())
        if code != status:
            raise RuntimeError(f"{words} ended with status {code}")
        peaks.append(peak / 1024)

    return seconds(call, tries), max(peaks)


@dataclass(frozen=True)
class Row:
    case: str
    figures: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {None: "", True: ": met", False: ": **missed**"}[self.met]
        return f"| {self.case} | {self.figures} | {self.target}{verdict} |"


def duration(value: float) -> str:
    unit, scale = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if value >= s
    )
    return f"{value / (scale or 1e-9):.3g} {unit}"


def against(
    case: str, baseline: float, python: float, cli: float | None = None, *, target: float = 2
) -> Row:
    """The target is judged in Python, where neither side pays for starting the interpreter."""

    def ours(value: float) -> str:
        ratio = baseline / value
        return f"{duration(value)} (**{ratio:,.{int(ratio < 10)}f}x**)"

    figures = f"{duration(baseline)} → {ours(python)}" + (f"; CLI {ours(cli)}" if cli else "")
    return Row(case, figures, f"{target:,g}x", baseline / python >= target)


def hardware() -> str:
    names = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    processor = names[0].partition(":")[2].strip()
    return f"{os.cpu_count()} cores of {processor}, Python {sys.version.split()[0]}"
