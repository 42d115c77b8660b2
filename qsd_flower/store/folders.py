"""Output folders: a new one by default, one writer at a time, and no result overwritten."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from qsd_flower.errors import InputError, QsdError

RESULT_FILES = ("summary.json", "results.csv", "sweep.json", "reproduction.json")
# An unfinished run will still write its measurement, and has its config there already.
MEASUREMENT_FILES = ("measurement.json", "measurement.qasm", "config.yaml")
LOCK = ".qsd-flower.lock"
CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class WriteError(QsdError, OSError):
    """A disk that takes no more."""


def make_folder(out: str | Path | None) -> Path:
    """`out`, or a folder outputs/<date>/<time> that did not exist."""
    stem = datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S")
    for attempt in count(1):
        folder = Path(out or (stem if attempt == 1 else f"{stem}-{attempt}")).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=bool(out))
            break
        except OSError as error:
            if out or not isinstance(error, FileExistsError):
                raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists((folder / name).expanduser()):
            raise InputError(f"{folder} already holds {name}; choose another folder")


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Names the folder when its disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno not in CANNOT_WRITE:
            raise
        short = WriteError(f"cannot write to {folder}: {error.strerror}")
        for note in getattr(error, "__notes__", ()):
            short.add_note(note)
        raise short from error


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    lock = FileLock(folder / LOCK, timeout=-1 if wait else 0)
    with writing_to(folder):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder} is in use by another run") from None
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / LOCK).unlink()
            lock.release()
