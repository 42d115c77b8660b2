"""Clears a lasting server of checkpoints that nobody resumes, if they cost only time to redo."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEPT = 5
REPLACEABLE = "replaceable"


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    """Hold this checkpoint, and delete all but the latest `KEPT` replaceable ones beside it.

    A new checkpoint is replaceable until it is told to `keep`.
    """
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / REPLACEABLE).touch()
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        with suppress(FileNotFoundError):  # another run is clearing too
            folders = [mark.parent for mark in folder.parent.glob(f"*/{REPLACEABLE}")]
            for old in sorted(set(folders) - {folder}, key=lambda own: own.stat().st_mtime)[:-KEPT]:
                _delete_unless_in_use(old)
        yield


def keep(folder: Path) -> None:
    (folder / REPLACEABLE).unlink(missing_ok=True)


def _delete_unless_in_use(folder: Path) -> None:
    with suppress(BlockingIOError), (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
