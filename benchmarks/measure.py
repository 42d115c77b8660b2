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


def python_process(*words: object, path: Path | None = None) -> None:
    """Run Python to its end, with `path` searched first."""
    environment = os.environ | ({"PYTHONPATH": str(path)} if path else {})
    line = [sys.executable, *map(str, words)]
    subprocess.run(line, env=environment, check=True, capture_output=True)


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


def ratio(baseline: float, ours: float) -> str:
    times = baseline / ours
    digits = 2 if times < 2 else int(times < 10)
    return f"{duration(baseline)} → {duration(ours)} (**{times:,.{digits}f}x**)"


def against(
    case: str,
    baseline: float,
    python: float,
    cli: float | None = None,
    *,
    script: float | None = None,
    target: float = 2,
) -> Row:
    """A command, if there is one, is what is judged: against the baseline as a whole `script`."""
    if cli is None:
        return Row(case, ratio(baseline, python), f"{target:,g}x", baseline / python >= target)
    whole = script or baseline
    figures = f"CLI {ratio(whole, cli)}; Python {ratio(baseline, python)}"
    return Row(case, figures, f"{target:,g}x", whole / cli >= target)


def timed(case: str, python: float, cli: float | None = None) -> Row:
    """Plumbing has a time and no ratio."""
    return Row(case, (f"CLI {duration(cli)}; Python " if cli else "") + duration(python))


def hardware() -> str:
    names = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    processor = names[0].partition(":")[2].strip()
    return f"{os.cpu_count()} cores of {processor}, Python {sys.version.split()[0]}"
