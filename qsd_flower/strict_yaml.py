"""YAML that loses no key, keeps names as typed, and cannot grow without bound."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from qsd_flower.errors import InputError

MAX_DEPTH = 32
MAX_ALIASED_VALUES = 100_000
TEXT_KEYS = ("name", "label", "labels", "qasm")  # 010, yes and null are text under these
TAG = "tag:yaml.org,2002:"


def load(text: str) -> Any:
    """The document's data. Raises `InputError`, or `ValueError` for bad syntax."""
    with _loader(text) as loader:
        root = loader.get_single_node()
        for node in list(_names(root)):
            node.tag = f"{TAG}str"
        return root and loader.construct_document(root)


class _Loader(yaml.CSafeLoader):
    def construct_integer(self, node: yaml.ScalarNode) -> int:
        """010 is ten, as in YAML 1.2."""
        return (
            int(node.value) if node.value.lstrip("+-").isdigit() else self.construct_yaml_int(node)
        )

    def construct_date(self, node: yaml.ScalarNode) -> str:
        return node.value


_Loader.add_constructor(f"{TAG}int", _Loader.construct_integer)
_Loader.add_constructor(f"{TAG}timestamp", _Loader.construct_date)


@contextmanager
def _loader(text: str) -> Iterator[_Loader]:
    try:
        _check_size(text)
        yield _Loader(text)
    except yaml.MarkedYAMLError as error:
        raise ValueError(_syntax_problem(error, text)) from None
    except (yaml.YAMLError, LookupError) as error:  # the latter for a tag such as `!!bool x`
        raise ValueError(str(error).splitlines()[0]) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    problem = ", ".join(filter(None, (error.context, error.problem)))
    if mark := error.problem_mark:
        problem = f"line {mark.line + 1}, at {text[mark.index : mark.index + 20]!r}: {problem}"
    if (space := text.find(":\xa0")) >= 0:
        line = text.count("\n", 0, space) + 1
        problem += f"; line {line} has a no-break space after a colon"
    return problem


@dataclass
class _Extent:
    """A node with its aliases written out."""

    values: int = 1
    depth: int = 0
    is_open: bool = False


def _check_size(text: str) -> None:
    """Works on the parser's events, so nothing is built and nothing recurses."""
    anchors: dict[str | None, _Extent] = {}
    parents = [_Extent()]
    aliased = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            node = anchors[event.anchor] = _Extent(1 + len(event.value) // 100)
        elif isinstance(event, yaml.CollectionStartEvent):
            node = anchors[event.anchor] = _Extent(depth=1, is_open=True)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = parents.pop()
            node.is_open = False
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, _Extent())
            aliased += node.values
            if node.is_open:
                raise _error(event, f"the alias *{event.anchor} is inside its own anchor")
            if aliased > MAX_ALIASED_VALUES:
                raise _error(event, f"aliases may stand for at most {MAX_ALIASED_VALUES:,} values")
        else:
            continue
        if len(parents) - 1 + node.depth > MAX_DEPTH:
            raise _error(event, f"lists and mappings are nested more than {MAX_DEPTH} deep")
        if node.is_open:
            parents.append(node)
        else:
            parents[-1].values += node.values
            parents[-1].depth = max(parents[-1].depth, node.depth + 1)


def _names(node: yaml.Node | None, *, is_text: bool = False) -> Iterator[yaml.ScalarNode]:
    """Every key, and every value under one of `TEXT_KEYS`. Refuses a repeated key."""
    if isinstance(node, yaml.ScalarNode) and is_text and node.value:
        yield node
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _names(item, is_text=is_text)
    elif isinstance(node, yaml.MappingNode):
        seen: set[str] = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _error(key, "a key must be text, not a list or a mapping")
            if key.value in seen:
                raise _error(key, f"the key {key.value!r:.40} is repeated; is a dash missing?")
            seen.add(key.value)
            if key.tag != f"{TAG}merge":
                yield key
            yield from _names(value, is_text=key.value.strip().lower() in TEXT_KEYS)


def _error(place: Any, message: str) -> InputError:
    return InputError(f"line {place.start_mark.line + 1}: {message}")
