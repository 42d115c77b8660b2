"""Where each lab's own files go in a result."""

import re
from collections.abc import Iterable
from itertools import count

LABS = "labs"
LONGEST = 50  # characters, of up to four bytes each
DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # no folder's name on Windows


def lab_folders(names: Iterable[str]) -> dict[str, str]:
    """By name, a folder directly under `labs/`. No two are alike, even where case is ignored."""
    folders, taken = {}, set[str]()
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name)[-LONGEST:].strip("_-") or "lab"
        stem += "_" * bool(DEVICES.fullmatch(stem))
        spares = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        free = next(spare for spare in spares if spare.casefold() not in taken)
        taken.add(free.casefold())
        folders[name] = f"{LABS}/{free}"
    return folders
