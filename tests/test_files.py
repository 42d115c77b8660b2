from pathlib import Path

import pytest
import yaml
from support import CHECKOUT

from qsd_flower import InputError
from qsd_flower.files import read_document

NAMES = ["010", "yes", "No", "1e3", "1.10", "null", "~", "0x1F", "1_000", "12:30"]


def saved(text, name="file.yaml"):
    Path(name).write_text(text)
    return Path(name)


def chain(step, length):
    lines = (f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}" for n in range(length))
    return "\n".join(["a0: &a0 {k: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chain("[*,*,*,*,*,*,*,*,*,*]", 12), "line 6: aliases may stand for at most 100,000"),
        (chain("{<<: [*,*,*,*,*,*,*,*]}", 12), "aliases may stand for"),
        (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 1000}]", "aliases may stand for"),
        (chain("[*]", 100), "nested more than 32 deep"),
        ("[" * 10**6, "nest"),
        ("- " * 10**6, "nested more than 32 deep"),
        ("noise: &a {p: *a}", r"line 1: the alias \*a is inside its own anchor"),
        ("a: &a [[1, {<<: *a}]]", "inside its own anchor"),
        ("a: *b", "undefined alias"),
        ("a: 1\nb: 2\n'a': 3", "line 3: the key 'a' is repeated"),
        ("a:\n- {b: {c: 1, c: 1}}", "line 2: the key 'c' is repeated"),
        ("a: 1\n---\na: 2", "line 2.*expected a single document"),
        ("a: [1\nb: 2", "cannot be parsed: line 2"),
        ("a:\n\tb: 1", r"line 2, at '\\tb: 1'"),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        ("[a]: 1", "a key must be text"),
        ("a: \0", "cannot be parsed"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_yaml_that_would_hang_or_lose_a_key_is_refused(text, message):
    with pytest.raises(InputError, match=f"^file.yaml: .*{message}"):
        read_document(saved(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": [{"b": 1, "c": 2, "c": 3}]}', "'c' is repeated"),
        ("[" * 10**5, "nested too deeply"),
        ('{"a": 1\n// b\n}', "line 2, at '// b"),
        (" ", "the file is empty"),
    ],
    ids=["repeated", "nested", "comment", "empty"],
)
def test_json_that_would_crash_or_lose_a_key_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_document(saved(text, "file.json"))


def test_aliases_and_merges_work():
    path = saved("a: &a {x: 1, y: [2.5, null]}\nb: {<<: *a, x: true}\nc: *a")
    assert read_document(path) == yaml.safe_load(path.read_text())


@pytest.mark.parametrize("name", NAMES)
def test_names_and_keys_stay_as_typed(name):
    path = saved(f"name: {name}\nlabels:\n- {name}\n{name}: 010")
    assert read_document(path) == {"name": name, "labels": [name], name: 10}


def test_our_own_files_read_as_plain_yaml():
    paths = [*CHECKOUT.glob("conf/**/*.yaml"), *CHECKOUT.glob("tests/fixtures/**/*.yaml")]
    assert paths
    for path in paths:
        assert read_document(path) == yaml.safe_load(path.read_text())


def test_a_config_file_is_guarded(cli):
    status, _, error = cli("run", "--config", saved("noise: &a {p: *a}"))
    assert status
    assert "inside its own anchor" in error
