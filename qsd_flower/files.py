"""Reading users' text files, and writing results so that a kill leaves no torn file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError


def read_text(path: Path, *, max_megabytes: int, characters: int = -1) -> str:
    """The text, or its first `characters`, with its line ends as they are."""
    try:
        if path.stat().st_size > max_megabytes << 20:
            raise InputError(f"{path}: larger than the limit of {max_megabytes} MB")
        if not path.is_file():
            raise InputError(f"{path}: not a regular file")
        with path.open(encoding="utf-8-sig", newline="") as file:
            return file.read(characters)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_document(path: Path) -> Any:
    """The data in a JSON or YAML file. Neither format runs code."""
    import yaml

    text = read_text(path, max_megabytes=64)
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text)
        return yaml.load(text, yaml.CSafeLoader)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{path}: cannot be parsed: {error}") from None


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written in full."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, document: Any) -> None:
    write_text(path, json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
