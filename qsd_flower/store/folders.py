"""Output folders: a new one by default, one writer at a time, and no result overwritten."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from qsd_flower.errors import InputError

RESULT_FILES = ("summary.json", "results.csv", "sweep.json", "reproduction.json")
# An unfinished run will still write its measurement, and has its config there already.
MEASUREMENT_FILES = ("measurement.json", "measurement.qasm", "config.yaml")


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
        if (folder / name).expanduser().exists():
            raise InputError(f"{folder} already holds {name}; choose another folder")


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    lock = FileLock(folder / ".lock", timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another run") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / ".lock").unlink()
        lock.release()
