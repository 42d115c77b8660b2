"""Files that are written again and again, such as plots. Only our own, unedited, are replaced.

A manifest in each folder lists the digests of what was written there under each name.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import msgspec

from qsd_flower.files import atomically, write_json

MANIFEST = ".qsd-flower.json"
log = logging.getLogger(__name__)


def publish(path: Path, content: bytes, *, once: bool = False) -> Path:
    """Write to `path`, or to a spare name if the user's file is there. Returns which.

    What is written only `once` needs no entry in the manifest.
    """
    manifest, new = read_manifest(path.parent), hashlib.sha256(content).hexdigest()
    for target in _names(path):
        old = file_digest(target)
        if old in (None, new, *manifest.get(target.name, ())):
            break
    if not once:
        # Listed first, and with both digests, so the file is ours wherever a kill falls.
        digests = list(filter(None, dict.fromkeys([old, new])))
        write_json(path.parent / MANIFEST, manifest | {target.name: digests})
    with atomically(target) as scratch:
        scratch.write_bytes(content)
    if target != path:
        log.warning("%s is yours, or you edited it, so it stays; wrote %s", path, target.name)
    return target


def published(path: Path) -> Path:
    """Where `publish` last put `path`."""
    manifest = read_manifest(path.parent)
    for target in _names(path):
        if (digest := file_digest(target)) is None:
            break
        if digest in manifest.get(target.name, ()):
            return target
    return path


def adopt(path: Path) -> None:
    """Count the file as ours, as it is now, unless the manifest knows better."""
    write_json(
        path.parent / MANIFEST, {path.name: [file_digest(path)]} | read_manifest(path.parent)
    )


def subfolder(path: Path) -> Path:
    """`path`, or a spare name if a file is in the way."""
    return next(name for name in _names(path) if name.is_dir() or not os.path.lexists(name))


def read_manifest(folder: Path) -> dict[str, list[str]]:
    """Without a sound manifest, every file is the user's."""
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, list[str]])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def _names(path: Path) -> Iterator[Path]:
    yield path
    yield path.with_stem(f"{path.stem}.qsd-flower")
    yield from (path.with_stem(f"{path.stem}.qsd-flower-{number}") for number in count(2))


def file_digest(path: Path) -> str | None:
    """None for a free name. A link or a folder has no digest that a manifest could hold."""
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return "foreign"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
