"""Counts from Python: dictionaries, and the results of Qiskit's backends and samplers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.cells import parse_count, parse_label
from qsd_flower.inference.readers.notation import Notation
from qsd_flower.inference.readers.setups import Setup
from qsd_flower.inference.readers.tally import Entry, Table, Tally

NAMING = (
    'give each circuit the metadata {"label": …, "basis": …} or a name such as left_XZ, or pass '
    "(result, [(label, basis), …])"
)


def is_result(source: Any) -> bool:
    """Whether it is Qiskit's `Result` or `PrimitiveResult`."""
    return any(kind.__name__ in ("Result", "PrimitiveResult") for kind in type(source).__mro__)


def is_named_result(source: Any) -> bool:
    """Whether it is (result, [(label, basis), …])."""
    is_pair = isinstance(source, tuple) and len(source) == 2
    return is_pair and is_result(source[0]) and isinstance(source[1], list | tuple)


def table_of_mapping(results: Mapping[Any, Any], setup: Setup) -> Table:
    """From {label: {basis: counts}} or {(label, basis): counts}."""
    return _add_up(_by_key(results), setup)


def table_of_result(result: Any, settings: Sequence[Any] | None, setup: Setup) -> Table:
    """`settings` has each circuit's label and basis, unless the circuits carry them."""
    circuits = list(_circuits(result))
    if settings is None:
        settings = [_own_setting(metadata, name) for _, metadata, name in circuits]
    if len(settings) != len(circuits):
        raise InputError(f"the result has {len(circuits)} circuits, the list {len(settings)}")
    for setting in settings:
        if not isinstance(setting, list | tuple) or len(setting) != 2:
            raise InputError(f"expected (label, basis), got {setting!r:.40}")
    pairs = zip(settings, circuits, strict=True)
    return _add_up(((label, basis, counts) for (label, basis), (counts, _, _) in pairs), setup)


def _by_key(results: Mapping[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    for key, value in results.items():
        if isinstance(key, tuple) and len(key) == 2:
            yield key[0], key[1], value
        elif isinstance(value, Mapping) and not isinstance(key, tuple):
            yield from ((key, basis, counts) for basis, counts in value.items())
        else:
            raise InputError(f"{key!r}: expected {{label: {{basis: {{bits: count}}}}}}")


def _add_up(circuits: Iterator[tuple[Any, Any, Any]], setup: Setup) -> Table:
    tally = Tally(notation := Notation(setup))
    for label, basis, counts in circuits:
        try:
            for outcome, count in _counts(counts).items():
                text = outcome if isinstance(outcome, str) else _integer(outcome)
                mark = notation.outcome(str(basis), text)
                tally.add(Entry(parse_label(str(label)), mark, _count(count)))
        except InputError as error:
            raise InputError(f"{label!r}: {error}") from None
    return tally.finish()


def _integer(outcome: Any) -> str:
    if not hasattr(outcome, "__index__"):
        raise InputError(f"an outcome is a string or an integer, got {outcome!r:.40}")
    return hex(outcome)


def _count(count: Any) -> float:
    """A number has no thousands separator, whatever its digits."""
    return parse_count(f"{count:.17e}" if isinstance(count, float) else str(count))


def _counts(source: Any) -> Mapping[Any, Any]:
    """One circuit's counts, from a dictionary, a result, a sampler's pub or its `BitArray`."""
    if is_result(source):
        circuits = list(_circuits(source))
        if len(circuits) != 1:
            raise InputError(f"expected the result of one circuit, got {len(circuits)}")
        source = circuits[0][0]
    if hasattr(source, "join_data"):
        if not len(source.data):
            raise InputError("the circuit measures nothing")
        source = source.join_data()
    if hasattr(source, "num_bits"):
        if source.size > 1:
            raise InputError(f"a pub has {source.size} sets of parameters; give each its own key")
        source = source.get_counts()
    if not isinstance(source, Mapping):
        raise InputError("expected {label: {basis: {bits: count}}}")
    return source


def _circuits(result: Any) -> Iterator[tuple[Any, Mapping[str, Any], str]]:
    """Each circuit's counts, metadata and name."""
    if not hasattr(result, "results"):
        yield from ((pub, pub.metadata.get("circuit_metadata") or {}, "") for pub in result)
        return
    for index, experiment in enumerate(result.results):
        if not experiment.success or "counts" not in result.data(index):
            raise InputError(f"circuit {index} of the result has no counts")
        header = experiment.header or {}
        yield result.get_counts(index), header.get("metadata") or {}, header.get("name", "")


def _own_setting(metadata: Mapping[str, Any], name: str) -> tuple[Any, Any]:
    if "label" in metadata and "basis" in metadata:
        return metadata["label"], metadata["basis"]
    if match := re.fullmatch(r"(.+)[_ ,:/-]([A-Za-z]\w*)", name):
        return match[1], match[2]
    raise InputError(f"a circuit of the result has no label and basis; {NAMING}")
