"""What a folder's result was made from, so that asking for the same again returns it."""

import dataclasses
import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qsd_flower import __version__
from qsd_flower.files import write_json
from qsd_flower.quantum.products import Families, Products
from qsd_flower.store.folders import MEASUREMENT_FILES
from qsd_flower.store.identity import digest
from qsd_flower.store.lab_folders import LABS
from qsd_flower.store.ownership import file_digest

RECEIPT = ".qsd-flower.receipt"
log = logging.getLogger(__name__)


def inputs_digest(*inputs: Any) -> str:
    """Of plain values, arrays, dataclasses and structs, by content."""
    return digest([__version__, _content(inputs)])


def write_receipt(folder: Path, inputs: str | None) -> None:
    """`inputs` is None where they cannot be told from others."""
    if inputs:
        write_json(folder / RECEIPT, _receipt(folder, inputs))
    else:
        (folder / RECEIPT).unlink(missing_ok=True)


def is_stored(folder: Path, inputs: str | None) -> bool:
    """Whether `folder` holds the finished, unedited result of `inputs`. If so, it says so."""
    try:
        stored = msgspec.json.decode((folder / RECEIPT).read_bytes())
    except (OSError, msgspec.DecodeError):
        return False
    if not inputs or stored != _receipt(folder, inputs) or any(folder.glob(".unfinished-*")):
        return False
    log.warning("this result was already there, in %s; it is not made again", folder)
    return True


def _receipt(folder: Path, inputs: str) -> dict[str, str | None]:
    of_labs = (
        path.relative_to(folder).as_posix() for path in folder.glob(f"{LABS}/*/measurement.*")
    )
    names = ("summary.json", *MEASUREMENT_FILES, *sorted(of_labs))
    return {"inputs": inputs, **{name: file_digest(folder / name) for name in names}}


def _content(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, msgspec.Struct):
        value = [type(value).__name__, *msgspec.structs.astuple(value)]
    elif isinstance(value, Products):
        value = value.factors
    elif isinstance(value, Families):
        value = value.members
    elif isinstance(value, Mapping):
        value = list(value.items())
    return list(map(_content, value)) if isinstance(value, list | tuple) else repr(value)
