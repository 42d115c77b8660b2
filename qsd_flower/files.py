"""Reading users' text files, and writing results so that a kill leaves no torn file."""

import csv
import io
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError

MAX_DOCUMENT_MEGABYTES = 64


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


def read_document(path: Path, *, parse_float: Callable[[str], Any] = float) -> Any:
    """The data in a JSON or YAML file. Neither format runs code, and no key may be repeated.

    Keys and names are text, as typed. `parse_float` is that of `json.loads`.
    """
    text = read_text(path, max_megabytes=MAX_DOCUMENT_MEGABYTES)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    with _parsing(path):
        if path.suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_without_repeats, parse_float=parse_float)
        from qsd_flower import strict_yaml

        return strict_yaml.load(text)


def lower_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """The mapping with its keys in lower case; no two may then be the same."""
    return _without_repeats([(str(key).strip().lower(), value) for key, value in mapping.items()])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key!r:.40} is repeated")
    return mapping


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: lists and mappings are nested too deeply") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, at {error.doc[error.pos : error.pos + 20]!r}"
        rule = "JSON has no comments, and no comma before ] or }"
        raise InputError(f"{path}: cannot be parsed: {place}: {error.msg} ({rule})") from None
    except ValueError as error:
        raise InputError(f"{path}: cannot be parsed: {error!s:.200}") from None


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


def encode_table(rows: Sequence[Mapping[str, Any]]) -> bytes:
    columns = list({column: None for row in rows for column in row})
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
