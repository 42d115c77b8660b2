import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import qsd_flower

pytestmark = pytest.mark.slow
JOBLIB = ["device=numpy", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
ENDLESS = [*JOBLIB, "samples=50000", "sync_every=1", "repeats=2", "seed=0,1,2", "out=s"]
AFTER_ANOTHER_POOL = f"""
import joblib, qsd_flower
joblib.Parallel(2)(joblib.delayed(abs)(n) for n in range(4))
qsd_flower.sweep(*{ENDLESS})
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        (["-m", "qsd_flower", "run", "-m", *ENDLESS], signal.SIGKILL),
        (["-m", "qsd_flower", "run", "-m", *ENDLESS], signal.SIGTERM),
        (["-c", AFTER_ANOTHER_POOL], signal.SIGKILL),
    ],
)
def test_workers_end_with_their_sweep(words, ending):
    sweep = psutil.Popen([sys.executable, *words], stderr=subprocess.DEVNULL)
    family = []
    try:
        assert wait_until(lambda: len(list(Path("s").glob("jobs/*/.qsd-flower.lock"))) == 2)
        family = sweep.children(recursive=True)
        assert len(family) >= 2
        sweep.send_signal(ending)
        assert wait_until(lambda: not any(map(is_alive, family)))
        assert not list(Path("s").glob("jobs/*/summary.json"))
    finally:
        for process in filter(is_alive, [sweep, *family]):
            process.kill()
        sweep.wait()


def test_one_worker_is_this_process_and_needs_no_watchdog():
    result = qsd_flower.sweep(*JOBLIB[:2], "hydra.launcher.n_jobs=1", "samples=5", "seed=0,1")
    assert (result.computed, result.failures) == (2, {})
