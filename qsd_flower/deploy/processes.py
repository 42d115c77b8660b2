"""Child processes that cannot outlive their parent."""

import os
import signal
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil

GRACE_SECONDS = 3


@contextmanager
def child(
    module: str, arguments: Sequence[Any], *, log: IO[bytes] | None = None, home: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """`python -m module`, which must call `die_with_parent`. `home` is its FLWR_HOME."""
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
        "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.2",
        **({"FLWR_HOME": str(home)} if home else {}),
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=environment,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        family = _descendants(process.pid) if process.poll() is None else []
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=GRACE_SECONDS + 1)  # closing its input is the signal
        _kill(family, process.pid)
        process.wait()
        psutil.wait_procs(family, timeout=GRACE_SECONDS)


def die_with_parent(*, gracefully: bool) -> None:
    """End this process and all that it started once its input closes, however the parent ends."""

    def watch() -> None:
        os.read(0, 1)
        if gracefully:
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait(GRACE_SECONDS)
        _kill(_descendants(os.getpid()), os.getpid())

    threading.Thread(target=watch, daemon=True).start()


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).children(recursive=True)
    return []


def _kill(processes: list[psutil.Process], group: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
